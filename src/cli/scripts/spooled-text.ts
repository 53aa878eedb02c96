import { randomUUID } from 'node:crypto'
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

import { ArfError } from '../../protocol/errors.js'

const PIECE_BYTES = 1024 * 1024

/** A script's output, which waits in a file with no name, so that it can have any size and is never left behind. */
export class SpooledText {
  #descriptor: number | undefined
  #size = 0

  add(text: string): void {
    try {
      writeFileSync((this.#descriptor ??= openNameless()), text)
      this.#size += Buffer.byteLength(text)
    } catch (error) {
      throw new ArfError('OUTPUT_ERROR', `cannot keep a script's output in ${tmpdir()}: ${(error as Error).message}`)
    }
  }

  /** The last piece ends with a line break. */
  *pieces(): Generator<Buffer | string> {
    for (let start = 0; start < this.#size; start += PIECE_BYTES) yield this.#read(start, PIECE_BYTES)
    if (this.#size > 0 && this.#read(this.#size - 1, 1).toString() !== '\n') yield '\n'
  }

  /** It says so if it has left out the start. */
  readEnd(mostBytes: number): string {
    const start = Math.max(0, this.#size - mostBytes)
    return (start > 0 ? `[The first ${start} bytes are left out.]\n` : '') + this.#read(start, mostBytes).toString()
  }

  close(): void {
    if (this.#descriptor !== undefined) closeSync(this.#descriptor)
  }

  #read(start: number, mostBytes: number): Buffer {
    const bytes = Buffer.alloc(Math.min(mostBytes, this.#size - start))
    if (this.#descriptor !== undefined) readSync(this.#descriptor, bytes, 0, bytes.length, start)
    return bytes
  }
}

function openNameless(): number {
  const path = join(tmpdir(), `arf-output-${randomUUID()}`)
  const descriptor = openSync(path, 'wx+', 0o600)
  unlinkSync(path)
  return descriptor
}
