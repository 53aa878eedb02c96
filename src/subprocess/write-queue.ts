import { deferred } from '../deferred.js'
import { invalid, SubprocessError } from './error.js'
import type { GuardedProcess } from './process.js'
import { deadlineOf, limitWait, timedOut, type WaitOptions } from './wait.js'

const DEFAULT_TIMEOUT_MS = 5000

export interface WriteLimits {
  maxWriteBytes: number
  maxPendingWrites: number
  maxPendingWriteBytes: number
}

interface Write {
  unsent: Uint8Array
  size: number
  deadline: number
  settle(error?: SubprocessError): void
}

/**
 * Writes that the child's stdin hasn't taken yet. One that has started is always finished, even after its timeout, or
 * the child would get half a frame.
 */
export class WriteQueue {
  readonly #process: GuardedProcess
  readonly #limits: WriteLimits
  readonly #pending = new Set<Write>()
  #pendingBytes = 0
  #accepting = true

  constructor(process: GuardedProcess, limits: WriteLimits) {
    this.#process = process
    this.#limits = limits
  }

  async write(data: string | Uint8Array, options: WaitOptions): Promise<void> {
    const deadline = deadlineOf(options, DEFAULT_TIMEOUT_MS)
    const bytes = this.#admit(data)
    const taken = this.#pending.size === 0 ? this.#send(bytes) : 0
    if (taken === bytes.length) return

    const done = deferred()
    const write: Write = {
      // The caller may reuse its array as soon as this returns.
      unsent: typeof data === 'string' ? bytes.subarray(taken) : new Uint8Array(bytes.subarray(taken)),
      size: bytes.length,
      deadline,
      settle(error) {
        stopWaiting()
        if (error)
          done.reject(
            new SubprocessError(error.code, error.message, { cause: error.cause, started: hasStarted(write) }),
          )
        else done.resolve()
      },
    }
    const stopWaiting = limitWait(deadline, options.signal, (error) => {
      write.settle(error)
      if (!hasStarted(write)) this.#remove(write)
      this.flush()
    })
    this.#pending.add(write)
    this.#pendingBytes += write.size
    return done.promise
  }

  /** Closes the child's stdin once the pending writes are through. */
  end(): void {
    this.#accepting = false
    this.flush()
  }

  flush(): void {
    for (const write of this.#pending) {
      try {
        // A write that is past its deadline must not start, even if its timer is late because the event loop was
        // blocked.
        if (!hasStarted(write) && performance.now() >= write.deadline) throw timedOut()
        write.unsent = write.unsent.subarray(this.#send(write.unsent))
        if (write.unsent.length > 0) return
        write.settle()
      } catch (error) {
        write.settle(error as SubprocessError)
      }
      this.#remove(write)
    }
    if (!this.#accepting) this.#process.endInput()
  }

  #admit(data: string | Uint8Array): Uint8Array {
    const { maxWriteBytes, maxPendingWrites, maxPendingWriteBytes } = this.#limits
    if (typeof data !== 'string' && !(data instanceof Uint8Array))
      throw invalid('data', 'a string or a Uint8Array', data)
    const size = Buffer.byteLength(data)
    const refuse = (code: SubprocessError['code'], message: string) =>
      new SubprocessError(code, message, { started: false })
    if (!this.#accepting) throw refuse('closed', "The child's input has been ended")
    if (size > maxWriteBytes)
      throw refuse('write_too_large', `A write of ${size} bytes is more than the limit of ${maxWriteBytes}`)
    if (this.#pending.size >= maxPendingWrites || this.#pendingBytes + size > maxPendingWriteBytes) {
      throw refuse(
        'backpressure',
        `The child has yet to read ${this.#pending.size} writes of ${this.#pendingBytes} bytes`,
      )
    }
    return typeof data === 'string' ? Buffer.from(data) : data
  }

  /**
   * Writes until all is sent or the pipe is full. The poll reports new room only after a write has found the pipe full.
   */
  #send(bytes: Uint8Array): number {
    try {
      let sent = this.#process.write(bytes)
      for (let taken = sent; taken > 0 && sent < bytes.length; sent += taken)
        taken = this.#process.write(bytes.subarray(sent))
      return sent
    } catch (cause) {
      throw new SubprocessError('closed', "The child's input is closed", { cause })
    }
  }

  #remove(write: Write): void {
    if (this.#pending.delete(write)) this.#pendingBytes -= write.size
  }
}

function hasStarted({ unsent, size }: Write): boolean {
  return unsent.length < size
}
