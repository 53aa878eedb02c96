// A kept file is one workspace for a later session: its image, its lineage and a summary. Only the owner opens it, and R
// supplies nothing but the image's bytes. docs/architecture.md gives the format.
import { randomBytes } from 'node:crypto'
import { createWriteStream, readdirSync, renameSync, rmSync, statfsSync, type WriteStream } from 'node:fs'
import { type FileHandle, open, rm } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { finished } from 'node:stream/promises'
import { crc32 } from 'node:zlib'

import { ignoring, mayGoUnawaited } from '../../debug.js'
import { type Deferred, deferred } from '../../deferred.js'
import { limits } from '../../protocol/limits.js'
import type { Drain } from '../../worker/listeners.js'
import type { Lineage } from '../lineage/lineage.js'
import { loadLineage, storeLineage } from '../lineage/stored.js'

const SIGNATURE = 'arf kept\r\n\0\0'
const FORMAT_VERSION = 1
const HEADER_BYTES = SIGNATURE.length + 4
/** The sizes of the four parts, and then the checksum. */
const TRAILER_BYTES = 4 * 8 + 4
const PIECE_BYTES = 8 * 2 ** 20

export interface Summary {
  /** Each write has a new one. */
  id: string
  /** In milliseconds since 1970. */
  keptAt: number
  /** Whether the R that wrote the image had a sandbox. Restoring an image can run any code that its writer put there. */
  isConfined: boolean
  /** The first of the variables, and how many there are. */
  names: string[]
  count: number
  /** The ids of the kept workspaces that were resumed into this one. */
  continues: string[]
}

/** A kept file that is being written. The last good file stays in place until this one is whole. */
export class Draft {
  readonly #path: string
  readonly #partial: string
  readonly #stream: WriteStream
  readonly #closed: Promise<void>
  readonly #room: number
  readonly #onFailure: (error: Error) => void
  /** A package's code can run as its objects are written. If that hung, no later write would ever begin. */
  readonly #stallTimer: NodeJS.Timeout
  #imageBytes = 0
  #checksum = 0
  #drained: Deferred<void> | undefined

  /** `onFailure` hears at once that the file can't be completed. */
  constructor(path: string, onFailure: (error: Error) => void) {
    const { bavail, bsize } = statfsSync(dirname(path))
    this.#room = Math.min(limits.keptImageBytes, (bavail * bsize) / 2)
    this.#path = path
    this.#partial = `${path}.${randomBytes(6).toString('hex')}.partial`
    this.#onFailure = onFailure
    const onStall = () => onFailure(new Error(`writing it made no progress for ${limits.keepStallMs / 1000} s`))
    this.#stallTimer = setTimeout(onStall, limits.keepStallMs).unref()
    this.#stream = createWriteStream(this.#partial, { flags: 'wx', mode: 0o600, flush: true, highWaterMark: 2 ** 22 })
    this.#closed = mayGoUnawaited(finished(this.#stream), 'writing a kept file')
    this.#stream.on('error', onFailure).on('close', () => this.#drained?.resolve())
    this.#stream.on('drain', () => {
      this.#drained?.resolve()
      this.#drained = undefined
    })
    const header = Buffer.alloc(HEADER_BYTES)
    header.writeUInt32LE(FORMAT_VERSION, header.write(SIGNATURE, 'latin1'))
    this.#stream.write(header)
  }

  /** The bytes may be overwritten once it returns. */
  addImage(bytes: Buffer): Drain {
    if (this.#stream.destroyed) return
    this.#stallTimer.refresh()
    if ((this.#imageBytes += bytes.length) > this.#room) return this.#onFailure(new Error(this.#describeRoom()))
    if (!this.#add(Buffer.from(bytes))) return (this.#drained ??= deferred()).promise
  }

  /** Puts the file in the last one's place, unless the signal has been aborted. */
  async commit(lineage: Lineage, summary: Summary, signal: AbortSignal): Promise<void> {
    const { json, blobs } = await storeLineage(lineage)
    const steps = { lineage: json, blobs: blobs.map(({ length }) => length) }
    const parts = [Buffer.concat(blobs), Buffer.from(JSON.stringify(steps)), Buffer.from(JSON.stringify(summary))]
    const trailer = Buffer.alloc(TRAILER_BYTES)
    for (const part of parts) this.#add(part)
    for (const [index, size] of [this.#imageBytes, ...parts.map(({ length }) => length)].entries())
      trailer.writeBigUInt64LE(BigInt(size), 8 * index)
    trailer.writeUInt32LE(this.#checksum, TRAILER_BYTES - 4)
    this.#stream.end(trailer)
    await this.#closed
    // Nothing comes between these two, so a write that has been overtaken can't replace the later one.
    signal.throwIfAborted()
    renameSync(this.#partial, this.#path)
  }

  /** Call last, whatever has happened. */
  async discard(): Promise<void> {
    clearTimeout(this.#stallTimer)
    this.#stream.destroy()
    await this.#closed.catch(ignoring('closing a kept file'))
    await rm(this.#partial, { force: true }).catch(ignoring('removing a partial file'))
  }

  #add(bytes: Buffer): boolean {
    if (bytes.length > 0) this.#checksum = crc32(bytes, this.#checksum)
    return this.#stream.write(bytes)
  }

  #describeRoom(): string {
    return this.#room === limits.keptImageBytes
      ? `it is larger than ${limits.keptImageBytes / 2 ** 30} GiB`
      : 'it would take more than half of the free disk space'
  }
}

/** Removes what killed processes left of their drafts. Only the holder of the file's lock may call it. */
export function removeDrafts(path: string): void {
  for (const file of readdirSync(dirname(path)).map((name) => join(dirname(path), name)))
    if (isDraftOf(path, file)) rmSync(file, { force: true })
}

export function isDraftOf(path: string, file: string): boolean {
  return file.startsWith(path) && /^\.[\da-f]{12}\.partial$/.test(file.slice(path.length))
}

type Sizes = [image: number, blobs: number, steps: number, summary: number]

/** An open kept file, which stays as it is even if its session writes another. An error's message can follow its path. */
export class KeptFile {
  readonly summary: Summary
  readonly #file: FileHandle
  readonly #sizes: Sizes
  readonly #checksum: number

  /** Opens the file for as long as `use` takes. */
  static async use<Value>(path: string, use: (kept: KeptFile) => Value | Promise<Value>): Promise<Value> {
    const file = await open(path, 'r')
    try {
      const { size } = await file.stat()
      assertHeader(await read(file, 0, Math.min(size, HEADER_BYTES)), size)
      const trailer = await read(file, size - TRAILER_BYTES, TRAILER_BYTES)
      const sizes = [0, 8, 16, 24].map((at) => Number(trailer.readBigUInt64LE(at))) as Sizes
      if (sizes.reduce((sum, part) => sum + part, HEADER_BYTES + TRAILER_BYTES) !== size)
        throw new Error('it has been cut short, or added to')
      const summary = await parseSummary(await read(file, size - TRAILER_BYTES - sizes[3], sizes[3]))
      return await use(new KeptFile(file, sizes, trailer.readUInt32LE(TRAILER_BYTES - 4), summary))
    } finally {
      await file.close()
    }
  }

  private constructor(file: FileHandle, sizes: Sizes, checksum: number, summary: Summary) {
    this.summary = summary
    this.#file = file
    this.#sizes = sizes
    this.#checksum = checksum
  }

  /** Passes the image to `onPiece`, and returns the lineage. If it throws, the pieces must not be used. */
  async read(onPiece: (bytes: Buffer, start: number) => Promise<unknown>): Promise<Lineage> {
    const [imageBytes, blobBytes, stepBytes, summaryBytes] = this.#sizes
    let checksum = 0
    for (let start = 0; start < imageBytes; start += PIECE_BYTES) {
      const piece = await read(this.#file, HEADER_BYTES + start, Math.min(PIECE_BYTES, imageBytes - start))
      checksum = crc32(piece, checksum)
      await onPiece(piece, start)
    }
    const rest = await read(this.#file, HEADER_BYTES + imageBytes, blobBytes + stepBytes + summaryBytes)
    if (crc32(rest, checksum) !== this.#checksum) throw new Error('it is damaged, as its checksum shows')
    const steps = JSON.parse(rest.toString('utf8', blobBytes, blobBytes + stepBytes)) as {
      lineage: unknown
      blobs: number[]
    }
    let end = 0
    const blobs = steps.blobs.map((length) => rest.subarray(end, (end += length)))
    return loadLineage(steps.lineage, blobs)
  }
}

async function read(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, position)
  if (bytesRead < length) throw new Error('it has been cut short')
  return buffer
}

function assertHeader(header: Buffer, size: number): void {
  if (size === 0) throw new Error('it is empty')
  if (!SIGNATURE.startsWith(header.toString('latin1', 0, SIGNATURE.length)))
    throw new Error("it is not a workspace that arf has kept. An image from arf's save is for restore")
  if (size < HEADER_BYTES + TRAILER_BYTES) throw new Error('it has been cut short')
  const version = header.readUInt32LE(SIGNATURE.length)
  if (version !== FORMAT_VERSION)
    throw new Error(`its format is version ${version}, and this arf reads version ${FORMAT_VERSION}`)
}

async function parseSummary(bytes: Buffer): Promise<Summary> {
  const { schemas: z } = await import('../../protocol/schemas.js')
  const texts = z.array(z.string())
  const schema = z.object({
    id: z.string(),
    keptAt: z.int().min(0).max(8.64e15),
    isConfined: z.boolean(),
    names: texts,
    count: z.int().min(0),
    continues: texts,
  })
  try {
    return schema.parse(JSON.parse(bytes.toString()))
  } catch (cause) {
    throw new Error('its summary is damaged', { cause })
  }
}
