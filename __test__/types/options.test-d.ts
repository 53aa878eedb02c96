// Each list of keys is exact, so an option that is only for arf's own use fails here unless it is marked `@internal`.
import {
  type CallOptions,
  connect,
  type ConnectOptions,
  createPool,
  type EvalOptions,
  type GetOptions,
  type Plot,
  type PlotOptions,
  type PoolOptions,
  type Prompt,
  type RunOptions,
  type SandboxOptions,
  type SandboxRequest,
  type Session,
  type SetOptions,
  type StartOptions,
  startSession,
  type TextOutput,
} from 'arf'

import { type, typeOf } from './exact.js'

declare const r: Session

type<keyof RunOptions>().is<'signal' | 'timeout' | 'onOutput' | 'onPlot' | 'onInput'>()
type<keyof EvalOptions>().is<keyof RunOptions | 'plot' | 'visible' | 'atomic' | 'changes' | 'width'>()
type<keyof SetOptions>().is<keyof RunOptions | 'onWarning'>()
type<keyof GetOptions>().is<keyof SetOptions | 'unbox'>()
type<keyof CallOptions>().is<keyof GetOptions | 'named'>()
type<keyof PoolOptions>().is<Exclude<keyof StartOptions, 'keep'> | 'size' | 'setup'>()
type<StartOptions>().is<{
  rHome?: string
  rVersion?: string
  cwd?: string
  env?: Record<string, string | null | undefined | false>
  args?: string[]
  plot?: PlotOptions
  historyDir?: string
  maxOutputBytes?: number
  keepChildren?: boolean
  recover?: boolean
  restore?: string
  keep?: string
  sandbox?: boolean | SandboxOptions
  maxMemory?: number
  onIdleOutput?(output: TextOutput): void
}>()
type<Omit<SandboxOptions, 'ask'>>().is<{
  isolate?: boolean
  read?: readonly string[]
  write?: readonly string[]
  net?: readonly string[] | false
  env?: readonly string[]
}>()
type<SandboxOptions['ask']>().is<
  ((request: SandboxRequest) => boolean | undefined | Promise<boolean | undefined>) | false | undefined
>()
type<SandboxRequest>().is<{ kind: 'read' | 'write' | 'net' | 'env'; target: string; question: string }>()
type<ConnectOptions>().is<{
  pid?: number
  socket?: string
  visible?: boolean
  plot?: PlotOptions
  name?: string
  waitForBlankLine?: boolean
}>()
type<PlotOptions>().is<{
  format?: 'png' | 'svg'
  width?: number
  height?: number
  resolution?: number
  saved?: boolean
  drafts?: boolean
}>()

void r.eval('1', {
  signal: AbortSignal.abort(),
  timeout: 100,
  visible: true,
  plot: { format: 'svg' },
  onOutput: (output) => typeOf(output).is<TextOutput>(),
  onPlot: async (plot) => typeOf(plot).is<Plot>(),
  onInput(prompt) {
    typeOf(prompt).is<Prompt>()
    return prompt.isCode ? null : Promise.resolve('yes')
  },
})
void r.get('x', { onWarning: (message) => typeOf(message).is<string>() })

// @ts-expect-error A timeout is a number of milliseconds.
void r.eval('1', { timeout: '1s' })
// @ts-expect-error An answer is text.
void r.eval('1', { onInput: () => 1 })
// @ts-expect-error There is no such format.
void r.eval('1', { plot: { format: 'pdf' } })
// @ts-expect-error `set` returns nothing to unbox.
void r.set('x', 1, { unbox: true })
// @ts-expect-error Only a pool has a size.
void startSession({ size: 2 })
// @ts-expect-error A size is a number.
createPool({ size: '2' })
// @ts-expect-error A running session has chosen its R already.
void connect({ rVersion: '4.4' })
