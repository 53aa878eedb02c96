import * as z from 'zod'

/**
 * The parts of zod that operations describe their parameters with. Passing zod itself around would stop the bundler
 * from leaving out the rest, which takes 30 ms to load.
 */
export const schemas = {
  array: z.array,
  boolean: z.boolean,
  discriminatedUnion: z.discriminatedUnion,
  enum: z.enum,
  int: z.int,
  lazy: z.lazy,
  literal: z.literal,
  number: z.number,
  object: z.object,
  string: z.string,
  unknown: z.unknown,
}

export type Schemas = typeof schemas
