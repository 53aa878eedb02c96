import * as z from 'zod'

import { limits } from './limits.js'

const code = z.string().refine((text) => text.isWellFormed(), 'holds half of a surrogate pair')
const flag = z.boolean().nullish()
/** Unix milliseconds. RFC 3339 allows lower case, and a space for the T. */
const time = z
  .string()
  .transform((text) => text.toUpperCase().replace(' ', 'T'))
  .pipe(z.union([z.iso.datetime({ offset: true }), z.iso.date()], 'expected an RFC 3339 time or YYYY-MM-DD'))
  .transform(Date.parse)
const none = z.unknown()

/** The server's methods, and what each takes. Null stands for an omitted parameter. */
export const paramSchemas = {
  evaluate: z.object({
    code,
    visible: flag,
    timeout_ms: z.int().min(0).max(limits.longestTimeoutMs).nullish(),
  }),
  user_input: z.object({ code }),
  session: none,
  history: z.object({
    limit: z.int().min(1).nullish(),
    all_sessions: flag,
    cwd: z.string().nullish(),
    grep: z.string().nullish(),
    since: time.nullish(),
  }),
  interrupt: none,
  restart: none,
  shutdown: z.object({ force: flag }),
}

export type Method = keyof typeof paramSchemas
export type Params<M extends Method> = z.input<(typeof paramSchemas)[M]>
export type CheckedParams<M extends Method> = z.output<(typeof paramSchemas)[M]>
