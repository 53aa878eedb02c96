import type { Message } from './envelope.js'
import { stringifyJson } from './json.js'

const NEWLINE = 0x0a
const SHORT_LINE = 48
const SMALLEST_BUFFER = 64 * 1024

export const DEFAULT_MAX_FRAME_BYTES = 1024 * 1024

export class FrameTooLargeError extends RangeError {
  override readonly name = 'FrameTooLargeError'
  readonly code = 'frame_too_large'
}

/** One line of JSON, with its newline. */
export function encodeFrame(message: Message): string {
  return `${stringifyJson(message)}\n`
}

/**
 * Cuts bytes into frames at each newline, however they were split on the way. A frame has no newline; a carriage
 * return before it is kept, and so are empty frames.
 */
export class FrameDecoder {
  readonly #maxFrameBytes: number
  /** Frames are views of this, so it is only appended to, and is replaced when full. */
  #buffer = Buffer.alloc(0)
  /** The part of the buffer that is filled. */
  #filled = this.#buffer
  #frameStart = 0
  #searched = 0

  constructor({ maxFrameBytes = DEFAULT_MAX_FRAME_BYTES }: { maxFrameBytes?: number } = {}) {
    this.#maxFrameBytes = maxFrameBytes
  }

  /** Copies the chunk in. Iterate over the result, or call `next`, for the frames. */
  push(chunk: Uint8Array): this {
    let end = this.#filled.length
    if (end + chunk.length > this.#buffer.length) {
      const rest = this.#filled.subarray(this.#frameStart)
      this.#buffer = Buffer.alloc(Math.max(SMALLEST_BUFFER, 2 * rest.length + chunk.length))
      end = rest.copy(this.#buffer)
      this.#searched -= this.#frameStart
      this.#frameStart = 0
    }
    this.#buffer.set(chunk, end)
    this.#filled = this.#buffer.subarray(0, end + chunk.length)
    return this
  }

  /**
   * Returns the next complete frame, if there is one.
   * @throws {FrameTooLargeError} once every frame before the oversized one has been returned, and from then on.
   */
  next(): Buffer | undefined {
    const start = this.#frameStart
    const newline = findNewline(this.#filled, this.#searched)
    const end = newline === -1 ? this.#filled.length : newline
    if (end - start > this.#maxFrameBytes)
      throw new FrameTooLargeError(`A frame is longer than ${this.#maxFrameBytes} bytes`)
    if (newline === -1) {
      this.#searched = end
      return undefined
    }
    this.#frameStart = this.#searched = newline + 1
    return this.#filled.subarray(start, newline)
  }

  /** Takes the bytes after the last newline, if there are any. Call it after the last frame. */
  end(): Buffer | undefined {
    const rest = this.#filled.subarray(this.#frameStart)
    this.#frameStart = this.#searched = this.#filled.length
    return rest.length > 0 ? rest : undefined
  }

  *[Symbol.iterator](): Iterator<Buffer> {
    for (let frame = this.next(); frame; frame = this.next()) yield frame
  }
}

/** `indexOf` is far faster per byte, but a call of it costs as much as scanning a short line, so a loop tries first. */
function findNewline(bytes: Buffer, from: number): number {
  const near = Math.min(bytes.length, from + SHORT_LINE)
  for (let index = from; index < near; index++) if (bytes[index] === NEWLINE) return index
  return bytes.indexOf(NEWLINE, near)
}
