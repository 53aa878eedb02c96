import { addon } from '../native/addon.js'
import type { LaunchOptions, Worker } from '../native/binding.js'
import { type Ending, Supervision } from '../subprocess/supervision.js'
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
  /** The payload is overwritten once this returns. It throws if the frame makes no sense, which ends the process. */
  onFrame(kind: number, payload: Buffer): void
  /**
   * Follows the last frame. `earlyOutput` is what the process printed before it took over its own output, and
   * `corruption` is what was wrong with its frames, if it was ended for that.
   */
  onEnd(ending: Ending, earlyOutput: string, corruption: string | undefined): void
}

/** Frames to and from a guarded worker process. */
export class Channel {
  readonly #native: Worker
  readonly #supervision: Supervision
  readonly #listener: ChannelListener
  readonly #unsent: Uint8Array[] = []
  readonly #buffer = Buffer.alloc(addon().FRAME_BUFFER_LENGTH)
  #paused = false
  #keepsAlive = true
  #corruption: string | undefined
  #isDelivering = false

  constructor(options: LaunchOptions, listener: ChannelListener) {
    this.#listener = listener
    this.#native = new (addon().Worker)(options, !options.ownGroup, () => this.#onReady())
    this.#supervision = new Supervision(this.#native, options.budgetMs)
  }

  get pid(): number | undefined {
    return this.#supervision.pid
  }

  /** `data` is sent from where it lies, so it must not change until the worker has replied. */
  send(message: object, data: Uint8Array[] = []): void {
    const text = JSON.stringify(message)
    const frame = Buffer.allocUnsafe(HEADER_LENGTH + Buffer.byteLength(text))
    frame.writeUInt32LE(frame.write(text, HEADER_LENGTH))
    frame[HEADER_LENGTH - 1] = kinds.message
    this.#unsent.push(frame)
    for (const piece of data) {
      for (let start = 0; start < piece.length; start += DATA_FRAME_BYTES) {
        const part = piece.subarray(start, start + DATA_FRAME_BYTES)
        const header = Buffer.alloc(HEADER_LENGTH, kinds.data)
        header.writeUInt32LE(part.length)
        this.#unsent.push(header, part)
      }
    }
    this.#write()
  }

  sendUrgent(message: Urgent): void {
    if (!this.#supervision.ending) this.#native.sendUrgent(kinds.message, JSON.stringify(message))
  }

  removeAtEnd(folder: string): void {
    if (!this.#supervision.ending) this.#native.removeAtEnd(folder)
  }

  /** Takes in what has arrived, even while paused. From inside a listener it does nothing, since the buffer is in use. */
  catchUp(): void {
    if (this.#supervision.ending || this.#isDelivering) return
    this.#onReady()
    for (let count = 0; count < READS_TO_CATCH_UP && !this.#supervision.ending && this.#readOnce(); count++);
  }

  /** While paused the pipe fills up, and then R waits. */
  pause(): void {
    this.#paused = true
  }

  resume(): void {
    if (!this.#paused) return
    this.#paused = false
    queueMicrotask(() => this.#read())
  }

  keepProcessAlive(keep: boolean): void {
    if (keep !== this.#keepsAlive) this.#native.keepProcessAlive((this.#keepsAlive = keep))
  }

  /** Has the guard end the process, whatever it is doing. */
  kill(): void {
    void this.#supervision.close()
  }

  #onReady(): void {
    this.#supervision.note(this.#native.poll())
    const { ending } = this.#supervision
    if (!ending) {
      this.#write()
      this.#read()
      return
    }
    for (let count = 0; count < READS_AT_END && this.#readOnce(); count++);
    const earlyOutput = this.#native.earlyOutput().toString()
    this.#native.dispose()
    this.#listener.onEnd(ending, earlyOutput, this.#corruption)
  }

  #write(): void {
    try {
      for (let bytes = this.#unsent[0]; bytes; bytes = this.#unsent[0]) {
        const taken = this.#native.write(bytes)
        if (taken === 0) return
        if (taken < bytes.length) this.#unsent[0] = bytes.subarray(taken)
        else this.#unsent.shift()
      }
    } catch {
      // The process has died, and the guard is about to say how.
      this.#unsent.length = 0
    }
  }

  #read(): void {
    for (let count = 0; count < READS_PER_TURN; count++) {
      if (this.#paused || this.#supervision.ending || !this.#readOnce()) return
    }
    setImmediate(() => this.#read())
  }

  #readOnce(): boolean {
    if (this.#corruption !== undefined) return false
    this.#isDelivering = true
    try {
      const buffer = this.#buffer
      const length = this.#native.read(buffer)
      for (let start = 0; start < (length ?? 0);) {
        const end = start + HEADER_LENGTH + buffer.readUInt32LE(start)
        this.#listener.onFrame(buffer[start + HEADER_LENGTH - 1] ?? 0, buffer.subarray(start + HEADER_LENGTH, end))
        start = end
      }
      return length !== null
    } catch (error) {
      // This happens only if code in R writes to the channel's descriptor, and no later frame can be trusted.
      this.#corruption = (error as Error).message
      this.kill()
      return false
    } finally {
      this.#isDelivering = false
    }
  }
}
