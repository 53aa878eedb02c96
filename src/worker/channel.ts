import type { Piece } from '../data/serialize.js'
import { logIgnored } from '../debug.js'
import { addon } from '../native/addon.js'
import type { Link, Channel as NativeChannel } from '../native/binding.js'
import { kinds, type Urgent } from './messages.js'

const HEADER_LENGTH = 5
const DATA_FRAME_BYTES = 2 ** 30
/** The most reads in one turn of the event loop, so that a flood of output leaves room for an `interrupt`. */
const READS_PER_TURN = 16
/** Enough reads to take what the pipe held, though R may be refilling it. */
const READS_TO_CATCH_UP = 4
/** Enough reads to empty the pipe once R is gone, yet finite in case a child that survived goes on writing. */
const READS_AT_END = 1024

export interface ChannelListener {
  /** The payload is overwritten once this returns. It throws if the frame makes no sense. */
  onFrame(kind: number, payload: Buffer): void
  /** This happens only if code in R writes to the channel's descriptor. No later frame can be trusted, so none follows. */
  onCorruption(cause: string): void
  /** Every process that had the other end has closed it. */
  onHangUp(): void
}

/** Frames to and from a worker process. */
export class Channel {
  readonly native: NativeChannel
  /** Whether a frame is being passed to the listener, and so the buffer is in use. */
  isDelivering = false
  readonly #isTrusted: boolean
  readonly #listener: ChannelListener
  /** An iterator makes its frames only as the pipe takes them. */
  readonly #unsent: (Uint8Array | Iterator<Uint8Array>)[] = []
  readonly #buffer = Buffer.alloc(addon().FRAME_BUFFER_LENGTH)
  #state: 'open' | 'corrupt' | 'closed' = 'open'
  #isPaused = false
  #keepsAlive = true

  /** A confined worker is not trusted, and is never lent this process's memory. */
  constructor(isTrusted: boolean, listener: ChannelListener) {
    this.#isTrusted = isTrusted
    this.#listener = listener
    this.native = new (addon().Channel)(() => this.#onReady())
  }

  /** `data` is sent from where it lies, so it must not change until the worker has replied. */
  send(message: object, data?: Piece[]): void {
    const text = JSON.stringify(message)
    const frame = Buffer.allocUnsafe(HEADER_LENGTH + Buffer.byteLength(text))
    frame.writeUInt32LE(frame.write(text, HEADER_LENGTH))
    frame[HEADER_LENGTH - 1] = kinds.message
    this.#unsent.push(frame)
    if (data) this.#unsent.push(dataFrames(data))
    this.#write()
  }

  sendUrgent(message: Urgent): void {
    if (this.#state !== 'closed') this.native.sendUrgent(JSON.stringify(message))
  }

  /** Sends the far end of a new link with the message, and returns the near end. */
  sendLink(message: Urgent): Link {
    return this.native.sendLink(JSON.stringify(message))
  }

  /** Takes in what has arrived, even while paused. */
  catchUp(): void {
    this.#onReady()
    for (let count = 0; count < READS_TO_CATCH_UP && this.#readOnce(); count++);
  }

  /** While paused the pipe fills up, and then R waits. */
  pause(): void {
    this.#isPaused = true
  }

  resume(): void {
    if (!this.#isPaused) return
    this.#isPaused = false
    queueMicrotask(() => this.#read())
  }

  keepProcessAlive(keep: boolean): void {
    if (keep !== this.#keepsAlive) this.native.keepProcessAlive((this.#keepsAlive = keep))
  }

  /** Delivers the last frames of a process that has ended. Returns false if frames were lost to corruption. */
  close(): boolean {
    this.native.poll()
    for (let count = 0; count < READS_AT_END && this.#readOnce(); count++);
    const isWhole = this.#state === 'open'
    this.#state = 'closed'
    this.native.dispose()
    return isWhole
  }

  #onReady(): void {
    const hasHungUp = this.native.poll()
    this.#write()
    this.#read()
    if (hasHungUp && this.#state === 'open') this.#listener.onHangUp()
  }

  #write(): void {
    try {
      for (let bytes; (bytes = this.#nextUnsent());) {
        const taken = this.native.write(bytes, this.#isTrusted)
        if (taken === 0) return
        if (taken < bytes.length) this.#unsent[0] = bytes.subarray(taken)
        else this.#unsent.shift()
      }
    } catch (error) {
      // The process has died, and the guard is about to say how.
      logIgnored('writing to the worker', error)
      this.#unsent.length = 0
    }
  }

  /** Returns the next bytes to write, which it leaves first in the queue. */
  #nextUnsent(): Uint8Array | undefined {
    for (;;) {
      const first = this.#unsent[0]
      if (first === undefined || ArrayBuffer.isView(first)) return first
      const step = first.next()
      if (step.done) this.#unsent.shift()
      else this.#unsent.unshift(step.value)
    }
  }

  #read(): void {
    for (let count = 0; count < READS_PER_TURN; count++) if (this.#isPaused || !this.#readOnce()) return
    setImmediate(() => this.#read())
  }

  #readOnce(): boolean {
    if (this.#state !== 'open' || this.isDelivering) return false
    this.isDelivering = true
    try {
      const buffer = this.#buffer
      const length = this.native.read(buffer)
      for (let start = 0; start < (length ?? 0);) {
        const end = start + HEADER_LENGTH + buffer.readUInt32LE(start)
        this.#listener.onFrame(buffer[start + HEADER_LENGTH - 1] ?? 0, buffer.subarray(start + HEADER_LENGTH, end))
        start = end
      }
      return length !== null
    } catch (error) {
      this.#state = 'corrupt'
      this.#listener.onCorruption((error as Error).message)
      return false
    } finally {
      this.isDelivering = false
    }
  }
}

function* dataFrames(pieces: Iterable<Piece>): Generator<Uint8Array> {
  for (const piece of pieces) {
    if (!ArrayBuffer.isView(piece)) {
      yield* dataFrames(piece)
      continue
    }
    for (let start = 0; start < piece.length; start += DATA_FRAME_BYTES) {
      const part = piece.subarray(start, start + DATA_FRAME_BYTES)
      const header = Buffer.alloc(HEADER_LENGTH, kinds.data)
      header.writeUInt32LE(part.length)
      yield header
      yield part
    }
  }
}
