import {
  capture,
  type Captured,
  type CaptureOptions,
  type Child,
  type CleanupReceipt,
  type Exit,
  open,
  type OpenOptions,
  type SpawnOptions,
  SubprocessError,
  type SubprocessErrorCode,
  type SubscribeOptions,
  type WaitOptions,
} from 'arf/subprocess'

import { type, typeOf } from './exact.js'

typeOf(capture(['ls'], { timeout: 100, env: { LANG: null } })).is<Promise<Captured>>()
type<Captured>().is<{ output: Buffer; status: number; signal: NodeJS.Signals | null }>()
// @ts-expect-error No shell is involved, so the command is an array.
void capture('ls -l')
// @ts-expect-error There is no such policy.
void open(['cat'], { envPolicy: 'none' })

type<WaitOptions>().is<{ timeout?: number; deadline?: number; signal?: AbortSignal }>()
type<SubscribeOptions>().is<{ window?: number; signal?: AbortSignal }>()
type<keyof SpawnOptions>().is<
  'cwd' | 'envPolicy' | 'env' | 'processGroup' | 'stderrToStdout' | 'termGrace' | 'cleanupTimeout' | 'signal'
>()
type<keyof CaptureOptions>().is<keyof SpawnOptions | keyof WaitOptions | 'maxOutputBytes'>()
type<Exclude<keyof OpenOptions, keyof SpawnOptions>>().is<
  | 'maxFrameBytes'
  | 'maxQueuedFrames'
  | 'maxQueuedBytes'
  | 'maxWriteBytes'
  | 'maxPendingWrites'
  | 'maxPendingWriteBytes'
  | 'receiptRetention'
>()

await using child = await open(['cat'] as const)

typeOf(child).is<Child>()
type<Exclude<keyof Child, symbol>>().is<
  | 'generation'
  | 'pid'
  | 'guardPid'
  | 'exited'
  | 'endedMidFrame'
  | 'write'
  | 'endInput'
  | 'next'
  | 'subscribe'
  | 'close'
  | 'cleanupReceipt'
>()
typeOf(child.write(new Uint8Array())).is<Promise<void>>()
typeOf(child.next({ timeout: 0 })).is<Promise<Buffer | null>>()
typeOf(child.exited).is<Promise<Exit>>()
typeOf(child.close()).is<Promise<CleanupReceipt>>()
typeOf(child.cleanupReceipt().outcome).is<'pending' | 'confirmed' | 'unconfirmed' | 'unavailable'>()
type<Exit>().is<{ status: number | null; signal: NodeJS.Signals | null }>()
for await (const frame of child) typeOf(frame).is<Buffer>()
await child.subscribe((frame, ack) => {
  typeOf(frame).is<Buffer>()
  typeOf(ack).is<() => void>()
})
// @ts-expect-error A message has to be encoded first.
void child.write({ jsonrpc: '2.0' })

declare const error: unknown

if (error instanceof SubprocessError) {
  typeOf(error.code).is<SubprocessErrorCode>()
  typeOf(error.receipt).is<CleanupReceipt | undefined>()
  typeOf(error.started).is<boolean | undefined>()
  // @ts-expect-error The protocol's codes are not this library's.
  void (error.code === 'TIMEOUT')
}
