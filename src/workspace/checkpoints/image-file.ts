// An image is a header, which the owner writes and checks, and then R's serialization of the workspace, which
// `crates/r/R/images.R` writes and reads. docs/architecture.md gives the format.
import { randomBytes } from 'node:crypto'
import { closeSync, createReadStream, fstatSync, openSync, readSync } from 'node:fs'
import { open, rm } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { crc32 } from 'node:zlib'

import { field, numbers, strings } from '../../data/r-object.js'
import { mayGoUnawaited } from '../../debug.js'
import { ArfError } from '../../protocol/errors.js'
import type { Worker } from '../../worker/worker.js'
import { callHelper } from '../worker-call.js'

const SIGNATURE = 'arf image\r\n\0'
/** Every earlier version is read too. `upgrade_setup` in `images.R` has the difference. */
const FORMAT_VERSION = 2
const VERSION_AT = SIGNATURE.length
const SIZE_AT = VERSION_AT + 4
const CHECKSUM_AT = SIZE_AT + 8
const IMAGE_HEADER_BYTES = CHECKSUM_AT + 4
const CONTENT = { start: IMAGE_HEADER_BYTES, highWaterMark: 2 ** 20 }

/** Writes the whole image or, if anything fails, leaves the path as it was. Returns what the image can't hold. */
export async function writeImage(
  worker: Worker,
  path: string,
  { isDurable }: { isDurable: boolean },
): Promise<{ lost: string[] }> {
  const partial = join(dirname(path), `arf-${randomBytes(6).toString('hex')}.partial`)
  if (isDurable) worker.folder.removeAtEnd(partial)
  try {
    const file = await open(partial, 'wx+', 0o600)
    try {
      await file.write(Buffer.alloc(IMAGE_HEADER_BYTES))
      const saved = await callHelper(worker, 'save_image', { path: partial })
      const { size } = await file.stat()
      const [end] = numbers(field(saved, 'end'))
      if (size !== end) throw new Error(`only ${size} of its ${end} bytes were written`)
      // A checkpoint's image is never checked, since it doesn't outlast its session.
      const checksum = isDurable ? await checksumOf(file.createReadStream({ ...CONTENT, autoClose: false })) : 0
      await file.write(header(size, checksum), 0, IMAGE_HEADER_BYTES, 0)
      if (isDurable) await file.sync()
      await file.close()
      // R moves the file, so that an image can take no place that R's sandbox protects.
      await callHelper(worker, 'place_image', { from: partial, to: path })
      return { lost: strings(field(saved, 'lost')) }
    } finally {
      await file.close()
      await rm(partial, { force: true })
    }
  } catch (error) {
    if (error instanceof ArfError && error.code !== 'R_ERROR') throw error
    throw new ArfError('NO_CHECKPOINT', `The workspace could not be saved to ${path}: ${(error as Error).message}`)
  }
}

export async function isQuickToSave(worker: Worker): Promise<boolean> {
  return (await callHelper(worker, 'check_image_size')) !== null
}

/** Has a fresh R take up the image, and returns what was lost. `obstacle` is why a checkpoint was not a fork. */
export async function restoreImage(worker: Worker, path: string, seed?: number, obstacle?: string): Promise<string[]> {
  return strings(await callHelper(worker, 'restore_image', { path, start: IMAGE_HEADER_BYTES, seed, obstacle }))
}

/** Throws unless the file is a whole image that this version can read. The promise rejects if its content is damaged. */
export function checkImage(path: string): Promise<void> {
  const refuse = (fault: string) => {
    throw new ArfError('STARTUP_FAILED', `cannot restore from ${path}: ${fault}`)
  }
  const start = Buffer.alloc(IMAGE_HEADER_BYTES)
  let fault: string | undefined
  try {
    const descriptor = openSync(path, 'r')
    try {
      fault = findFault(start.subarray(0, readSync(descriptor, start)), fstatSync(descriptor).size)
    } finally {
      closeSync(descriptor)
    }
  } catch (error) {
    fault = (error as Error).message
  }
  if (fault) refuse(fault)
  const verified = checksumOf(createReadStream(path, CONTENT)).then((checksum) => {
    if (checksum !== start.readUInt32LE(CHECKSUM_AT)) refuse('it is damaged, as its checksum shows')
  })
  // No one waits for this if R can't even be started.
  return mayGoUnawaited(verified, 'checking an image')
}

async function checksumOf(pieces: AsyncIterable<Buffer>): Promise<number> {
  let checksum = 0
  for await (const piece of pieces) checksum = crc32(piece, checksum)
  return checksum
}

function findFault(start: Buffer, size: number): string | undefined {
  if (size === 0) return 'it is empty'
  if (!SIGNATURE.startsWith(start.toString('latin1', 0, VERSION_AT)))
    return "it is not an arf image. For a file from R's save(), use load()"
  if (start.length < IMAGE_HEADER_BYTES) return 'it has been cut short'
  const version = start.readUInt32LE(VERSION_AT)
  if (version < 1 || version > FORMAT_VERSION)
    return `its format is version ${version}, and this arf reads versions 1 to ${FORMAT_VERSION}`
  const whole = Number(start.readBigUInt64LE(SIZE_AT))
  if (size === whole) return undefined
  return `it has been ${size < whole ? 'cut short' : 'added to'}, and has ${size} bytes in place of ${whole}`
}

function header(size: number, checksum: number): Buffer {
  const bytes = Buffer.alloc(IMAGE_HEADER_BYTES)
  bytes.write(SIGNATURE, 'latin1')
  bytes.writeUInt32LE(FORMAT_VERSION, VERSION_AT)
  bytes.writeBigUInt64LE(BigInt(size), SIZE_AT)
  bytes.writeUInt32LE(checksum, CHECKSUM_AT)
  return bytes
}
