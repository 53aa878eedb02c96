import * as z from 'zod'

import { ArfError } from './errors.js'
import { limits } from './limits.js'

const flag = z.boolean().nullish()
/** Unix milliseconds. RFC 3339 allows lower case, and a space for the T. */
const time = z
  .string()
  .transform((text) => text.toUpperCase().replace(' ', 'T'))
  .pipe(z.union([z.iso.datetime({ offset: true }), z.iso.date()], 'expected an RFC 3339 time or YYYY-MM-DD'))
  .transform(Date.parse)

const plot = z
  .object({
    format: z.enum(['png', 'svg']),
    width: z.int(),
    height: z.int(),
    resolution: z.int(),
    saved: z.boolean(),
    drafts: z.boolean(),
  })
  .partial()

/** Who is asking. Requests that have the same key count as one client's, and those with none go by their process. */
export const clientParams = z.object({
  client: z.string().min(1).max(limits.clientNameCharacters).nullish(),
  client_key: z.string().min(1).max(200).nullish(),
  wait_for_blank_line: flag,
})

/** The branch that a request is for, if it is not for the main workspace. */
export const branchParams = z.object({ branch: z.string().nullish() })

/** What every operation takes besides its own parameters. Here and below, null stands for an omitted parameter. */
export const requestParams = clientParams.extend({
  timeout_ms: z.int().min(0).max(limits.longestTimeoutMs).nullish(),
  waited_ms: z.int().min(0).nullish(),
  interrupt_on_timeout: flag,
  if_started_at: z.string().nullish(),
  keep_redraws: flag,
  stream: z.union([z.boolean(), z.array(z.enum(['accepted', 'output', 'plot', 'prompt', 'input']))]).nullish(),
  atomic: flag,
  stale: flag,
  ...branchParams.shape,
  visible: flag,
  details: flag,
  changes: flag,
  serialized: flag,
  width: z.int().nullish(),
  plot: plot.nullish(),
})

/** What `run_fork` takes besides the parameters of `run`. */
export const forkParams = z.object({
  env: z.record(z.string().regex(/^[^=\0]+$/), z.string().regex(/^[^\0]*$/)).nullish(),
  checkpoint: z.string().nullish(),
})

/** What the methods that aren't operations take. */
export const controlParams = {
  answer: z.object({ token: z.string(), text: z.string().nullish() }),
  history: z.object({
    limit: z.int().min(1).nullish(),
    all_sessions: flag,
    cwd: z.string().nullish(),
    grep: z.string().nullish(),
    since: time.nullish(),
    details: flag,
  }),
  transcript: z.object({
    since: z.int().min(0).nullish(),
    limit: z.int().min(1).nullish(),
    follow: flag,
    ...branchParams.shape,
  }),
  interrupt: branchParams.extend({ token: z.string().nullish() }),
  release: branchParams.extend({ checkpoint: z.string() }),
  branch: z.object({ name: z.string(), if_started_at: z.string().nullish() }),
  end_branch: z.object({ name: z.string() }),
  shutdown: z.object({ force: flag }),
}

export type RequestParams = z.output<typeof requestParams>

/** What the methods take, for those that arf's own clients call by name. */
export type Params = { [Name in keyof typeof controlParams]: z.input<(typeof controlParams)[Name]> } & {
  evaluate: z.input<typeof requestParams> & { code: string }
  user_input: z.input<typeof clientParams> & { code: string }
  session: object
  restart: object
}

export function checkParams<Checked>(schema: z.ZodType<Checked>, json: unknown): Checked {
  const checked = schema.safeParse(json)
  if (checked.success) return checked.data
  const causes = checked.error.issues.map(({ path, message }) => `${path.join('.') || 'params'}: ${message}`)
  throw new ArfError('INVALID_PARAMS', `Invalid params: ${causes.slice(0, 5).join('; ')}`)
}
