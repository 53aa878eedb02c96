import { field, items, numbers, type RObject, stringField, strings } from '../../data/r-object.js'
import { encodeHelper } from '../../worker/helpers.js'
import type { PublicOperation } from './operation.js'
import { traits } from './traits.js'

export interface ObjectSummary {
  name: string
  /** `promise` or `active binding` for a variable that can't be looked at without running code, and `missing argument` for one with no value. */
  class: string[]
  /** The dimensions or the length. Empty for a function or the like. */
  shape: number[]
  /** For a data frame: the names of its first 100 columns. */
  columns?: string[]
  /** For a single number, string, date or the like: its value, as short text. */
  value?: string
}

/** Lists the variables, without forcing a promise or running an active binding. `count` is given if `limit` left some out, and `frame` is the call that is being debugged. */
export const objects: PublicOperation<
  { limit?: number | null },
  { objects: ObjectSummary[]; count?: number; frame?: string; stale?: true }
> = {
  ...traits.look,
  name: 'objects',
  worksAtPrompt: true,
  schema: (z) => z.object({ limit: z.int().min(0).nullish() }),
  encode: ({ limit }) => encodeHelper('list_objects', { limit: limit ?? Infinity }),
  decode: (list) => ({
    objects: items(field(list, 'objects')).map(readSummary),
    ...(countOf(list) > items(field(list, 'objects')).length && { count: countOf(list) }),
    ...(field(list, 'frame') && { frame: stringField(list, 'frame') }),
  }),
}

function countOf(list: RObject): number {
  return numbers(field(list, 'count'))[0] ?? 0
}

function readSummary(item: RObject): ObjectSummary {
  return {
    name: stringField(item, 'name'),
    class: strings(field(item, 'class')),
    shape: numbers(field(item, 'shape')),
    ...(field(item, 'columns') && { columns: strings(field(item, 'columns')) }),
    ...(field(item, 'value') && { value: stringField(item, 'value') }),
  }
}
