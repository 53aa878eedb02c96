import { randomUUID } from 'node:crypto'

import { ignoring } from '../debug.js'
import { DEFAULT_MAX_FRAME_BYTES } from '../jsonrpc/frames.js'
import { deferred } from '../deferred.js'
import { countOption, SubprocessError } from './error.js'
import { FrameQueue, type ReadLimits } from './frame-queue.js'
import { FrameReader } from './frame-reader.js'
import { assertConfirmed, type Exit, GuardedProcess, type SpawnOptions } from './process.js'
import type { CleanupReceipt } from './receipt.js'
import { type FrameListener, pushFrames, type SubscribeOptions } from './subscription.js'
import { aborted, limitWait, type WaitOptions } from './wait.js'
import { type WriteLimits, WriteQueue } from './write-queue.js'

const MiB = 1024 * 1024

type Limits = ReadLimits & WriteLimits & { receiptRetention: number }

const defaultLimits: Limits = {
  maxFrameBytes: DEFAULT_MAX_FRAME_BYTES,
  maxQueuedFrames: 1024,
  maxQueuedBytes: 4 * MiB,
  maxWriteBytes: MiB,
  maxPendingWrites: 64,
  maxPendingWriteBytes: 4 * MiB,
  receiptRetention: Infinity,
}

/** docs/subprocess.md gives each limit's default. */
export type OpenOptions = SpawnOptions & Partial<Limits>

/** Starts a child under a guard. `argv` is literal, and its command is looked up on the child's PATH. */
export async function open(argv: readonly string[], options: OpenOptions = {}): Promise<Child> {
  const limits = { ...defaultLimits }
  for (const name of Object.keys(limits) as (keyof Limits)[])
    limits[name] = countOption(name, options[name], limits[name])
  const process = new GuardedProcess(argv, options)
  const child = new Child(process, await process.started, limits, options.signal)
  if (options.signal?.aborted) {
    await child.close()
    throw aborted(options.signal)
  }
  return child
}

/** A running child, read as newline frames. Close it, or declare it with `await using`. */
export class Child implements AsyncIterable<Buffer>, AsyncDisposable {
  /** Unlike a pid, this is never reused. */
  readonly generation: string = randomUUID()
  /** The pids are for diagnostics. Nothing in this library signals a pid. */
  readonly pid: number
  readonly guardPid: number
  /** Resolves once the child has ended and its cleanup is over. Its output can still be read. */
  readonly exited: Promise<Exit>
  readonly #process: GuardedProcess
  readonly #writes: WriteQueue
  readonly #queue: FrameQueue
  readonly #reader: FrameReader
  readonly #closed = deferred()
  #isSubscribed = false
  #receiptExpiry = Infinity

  /** @internal */
  constructor(process: GuardedProcess, pid: number, limits: Limits, signal: AbortSignal | undefined) {
    this.pid = pid
    this.guardPid = process.guardPid
    this.#process = process
    this.#writes = new WriteQueue(process, limits)
    this.#queue = new FrameQueue(process, limits)
    this.#reader = new FrameReader(this.#queue)
    process.onReady = () => {
      this.#writes.flush()
      this.#reader.deliver()
    }
    process.onReady()

    const stopWaiting = limitWait(Infinity, signal, () => void this.close().catch(ignoring('closing an aborted child')))
    this.exited = process.exited.finally(() => {
      stopWaiting()
      this.#receiptExpiry = performance.now() + limits.receiptRetention
    })
  }

  /** Whether the last frame had no newline. It is known once the frames have run out. */
  get endedMidFrame(): boolean {
    return this.#queue.end?.isMidFrame ?? false
  }

  /** Resolves when the child's stdin has taken all the bytes. No newline is added. The default timeout is 5 s. */
  write(data: string | Uint8Array, options: WaitOptions = {}): Promise<void> {
    return this.#writes.write(data, options)
  }

  /** Closes the child's stdin after the writes that are pending. */
  endInput(): void {
    this.#writes.end()
  }

  /** Resolves with the next frame, or null after the last. `timeout: 0` takes only a frame that is already there. */
  next(options: WaitOptions = {}): Promise<Buffer | null> {
    return this.#isSubscribed ? Promise.reject(readerConflict()) : this.#reader.next(options)
  }

  /** Pushes frames to the listener, and resolves after the last. */
  async subscribe(listener: FrameListener, options: SubscribeOptions = {}): Promise<void> {
    if (this.#isSubscribed || this.#reader.isAwaited) throw readerConflict()
    this.#isSubscribed = true
    try {
      await pushFrames({ reader: this.#reader, queue: this.#queue, closed: this.#closed.promise }, listener, options)
    } finally {
      this.#isSubscribed = false
    }
  }

  /** Ends the child and its group in bounded time. It rejects with `cleanup_failed` unless that is confirmed. */
  async close(): Promise<CleanupReceipt> {
    await this.#process.close()
    this.#closed.resolve()
    const receipt = this.cleanupReceipt()
    assertConfirmed(receipt)
    return receipt
  }

  cleanupReceipt(): CleanupReceipt {
    return this.#process.receipt(performance.now() > this.#receiptExpiry)
  }

  /** Leaving the loop early doesn't close the child. */
  [Symbol.asyncIterator](): AsyncIterator<Buffer> {
    const toResult = (value: Buffer | null): IteratorResult<Buffer> =>
      value ? { value, done: false } : { value: undefined, done: true }
    return {
      next: () => {
        const frame = this.#isSubscribed ? undefined : this.#reader.nextAtHand()
        return frame ? Promise.resolve(toResult(frame)) : this.next().then(toResult)
      },
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close()
  }
}

function readerConflict(): SubprocessError {
  return new SubprocessError('reader_conflict', 'A child is read by pulling or by one subscriber, not both')
}
