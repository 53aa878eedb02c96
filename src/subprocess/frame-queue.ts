import { FrameDecoder, FrameTooLargeError } from '../jsonrpc/frames.js'
import { SubprocessError } from './error.js'
import type { GuardedProcess } from './process.js'

export interface ReadLimits {
  maxFrameBytes: number
  maxQueuedFrames: number
  maxQueuedBytes: number
}

interface End {
  error?: SubprocessError
  /** The last frame had no newline. */
  isMidFrame?: boolean
}

/** The frames read ahead of the reader. When it is full, nothing more is read and the child has to wait. */
export class FrameQueue {
  readonly #process: GuardedProcess
  readonly #limits: ReadLimits
  readonly #decoder: FrameDecoder
  readonly #frames: Buffer[] = []
  /** These count the queued frames, and those that a subscriber has yet to acknowledge. */
  #heldFrames = 0
  #heldBytes = 0
  #end: End | undefined

  constructor(process: GuardedProcess, limits: ReadLimits) {
    this.#process = process
    this.#limits = limits
    this.#decoder = new FrameDecoder(limits)
  }

  /** How the output ended, once every frame has been taken. */
  get end(): End | undefined {
    return this.#frames.length === 0 ? this.#end : undefined
  }

  /** Whether unacknowledged frames take up the whole limit, so that no more can be read until one is released. */
  get isFullOfUnreleased(): boolean {
    return this.#frames.length === 0 && !this.#end && this.#isFull
  }

  get #isFull(): boolean {
    return this.#heldFrames >= this.#limits.maxQueuedFrames || this.#heldBytes >= this.#limits.maxQueuedBytes
  }

  take(): Buffer | undefined {
    if (this.#frames.length === 0) this.fill()
    const frame = this.#frames.shift()
    if (frame) this.release(frame)
    return frame
  }

  /** Counts a frame against the limits until it is released. */
  retain(frame: Buffer): void {
    this.#heldFrames++
    this.#heldBytes += frame.length
  }

  release(frame: Buffer): void {
    this.#heldFrames--
    this.#heldBytes -= frame.length
  }

  fill(): void {
    try {
      while (!this.#end && !this.#isFull) {
        const frame = this.#decoder.next()
        if (frame) this.#hold(frame)
        else if (!this.#readMore()) return
      }
    } catch (error) {
      if (!(error instanceof FrameTooLargeError)) throw error
      this.#end = { error: new SubprocessError('frame_too_large', error.message) }
      // No frame after an oversized one is delivered, so the child is closed and not left blocked on its output.
      void this.#process.close()
    }
  }

  #readMore(): boolean {
    const bytes = this.#process.read()
    if (bytes) this.#decoder.push(bytes)
    if (bytes !== null) return bytes !== undefined

    const unfinished = this.#decoder.end()
    if (unfinished) this.#hold(unfinished)
    this.#end = { isMidFrame: unfinished !== undefined }
    return false
  }

  #hold(frame: Buffer): void {
    this.#frames.push(frame)
    this.retain(frame)
  }
}
