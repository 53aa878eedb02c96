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

/** For every method that waits for R. */
const common = z.object({
  timeout_ms: z.int().min(0).max(limits.longestTimeoutMs).nullish(),
  interrupt_on_timeout: flag,
  if_started_at: z.string().nullish(),
  keep_redraws: flag,
  stream: z.union([z.boolean(), z.array(z.enum(['accepted', 'output', 'plot', 'prompt']))]).nullish(),
})
const plot = z
  .object({ format: z.enum(['png', 'svg']), width: z.int(), height: z.int(), resolution: z.int() })
  .partial()
/** An R object is checked as it is converted. */
const rObject = z.unknown().optional()

/** The server's methods, and what each takes. Null stands for an omitted parameter. */
export const paramSchemas = {
  evaluate: common.extend({ code, visible: flag, details: flag, plot: plot.nullish() }),
  get: common.extend({ name: z.string() }),
  set: common.extend({ name: z.string(), value: rObject }),
  call: common.extend({ name: z.string(), args: rObject }),
  objects: common,
  answer: z.object({ token: z.string(), text: z.string().nullish() }),
  user_input: z.object({ code }),
  session: none,
  history: z.object({
    limit: z.int().min(1).nullish(),
    all_sessions: flag,
    cwd: z.string().nullish(),
    grep: z.string().nullish(),
    since: time.nullish(),
  }),
  interrupt: z.object({ token: z.string().nullish() }),
  restart: none,
  shutdown: z.object({ force: flag }),
}

export type CommonParams = z.output<typeof common>
export type Method = keyof typeof paramSchemas
export type Params<M extends Method> = z.input<(typeof paramSchemas)[M]>
export type CheckedParams<M extends Method> = z.output<(typeof paramSchemas)[M]>
