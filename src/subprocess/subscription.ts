import { deferred } from '../deferred.js'
import { countOption, SubprocessError } from './error.js'
import type { FrameQueue } from './frame-queue.js'
import type { FrameReader } from './frame-reader.js'
import { aborted, limitWait } from './wait.js'

/** Call `ack` when the frame has been dealt with. */
export type FrameListener = (frame: Buffer, ack: () => void) => unknown

export interface SubscribeOptions {
  /** How many frames may be unacknowledged at once. Default 1. */
  window?: number
  /** Aborting it ends the subscription. Frames not yet delivered stay for the next reader. */
  signal?: AbortSignal
}

/** Pushes frames to a listener until the output ends, the listener fails, or `closed` ends a wait for an `ack`. */
export async function pushFrames(
  source: { reader: FrameReader; queue: FrameQueue; closed: Promise<void> },
  listener: FrameListener,
  options: SubscribeOptions,
): Promise<void> {
  const { reader, queue } = source
  const window = countOption('window', options.window, 1)
  const failure = new AbortController()
  const { signal } = failure
  const unacknowledged = new Set<Buffer>()
  let change = deferred()
  let isClosed = false

  const fail = (error: unknown) => {
    failure.abort(error)
    change.resolve()
  }
  const acknowledge = (frame: Buffer) => {
    if (!unacknowledged.delete(frame)) return
    queue.release(frame)
    change.resolve()
  }
  if (options.signal?.aborted) throw aborted(options.signal)
  const stopWaiting = limitWait(Infinity, options.signal, fail)
  void source.closed.then(() => {
    isClosed = true
    change.resolve()
  })

  try {
    while (!signal.aborted) {
      if (unacknowledged.size >= window || queue.isFullOfUnreleased) {
        if (isClosed && queue.end && !queue.end.error) return
        if (isClosed) throw new SubprocessError('closed', 'The child was closed while frames were unacknowledged')
        await (change = deferred()).promise
        continue
      }
      const frame = await reader
        .next({ signal })
        .catch((error: unknown) => (signal.aborted ? null : Promise.reject(error)))
      if (!frame) break
      unacknowledged.add(frame)
      queue.retain(frame)
      const result = listener(frame, () => acknowledge(frame))
      if (result instanceof Promise) result.catch(fail)
    }
    signal.throwIfAborted()
  } finally {
    stopWaiting()
    for (const frame of unacknowledged) acknowledge(frame)
  }
}
