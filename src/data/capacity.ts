// What JavaScript can hold. Past some of these limits V8 throws an obscure error after long work, and past others it
// aborts the process, so each is checked before the memory is asked for.
import { constants } from 'node:buffer'
import { totalmem } from 'node:os'
import { getHeapStatistics } from 'node:v8'

import { logIgnored } from '../debug.js'
import { ArfError, tooLargeError } from '../protocol/errors.js'
import type { RObject } from './r-object.js'

/** V8 fails to grow an array past about 112 million items. */
export const ARRAY_ITEMS = 100_000_000
/**
 * One value may take two thirds of the heap. The rest is for the program's own data, and for the copies that V8 makes
 * as an array grows.
 */
export const HEAP_BYTES = Math.floor((getHeapStatistics().heap_size_limit * 2) / 3)
/** One value may take half of the machine's memory, since R and Node each hold a copy of it. */
const MEMORY_BYTES = Math.floor(totalmem() / 2)

/** The bytes of heap that each thing takes, as measured on Node 20. A typed array's contents are outside the heap. */
export const heapCosts = { vector: 400, item: 8, number: 16, string: 16 } as const

/** `crates/r/src/libr/size.rs` measures these, in this order. */
type Sizes = [bytes: number, longestArray: number, largestBuffer: number, vectors: number]

/** Adds up the heap that one value takes. */
export class HeapBudget {
  #spent = 0

  /** `boxBytes` is the heap that each item takes besides its slot in the array, as a boxed number does. */
  spendOnArray(length: number, boxBytes = 0): void {
    assertArrayFits(length)
    this.spend(length * (heapCosts.item + boxBytes))
  }

  spend(bytes: number): void {
    if ((this.#spent += bytes) <= HEAP_BYTES) return
    const what = `its value needs more than ${HEAP_BYTES} bytes of Node's heap, a limit that --max-old-space-size raises`
    throw pastLimit(what, this.#spent, HEAP_BYTES)
  }
}

function assertArrayFits(length: number): void {
  assertFits('vector', length, 'items', 'array', ARRAY_ITEMS)
}

export function assertStringFits(bytes: number): void {
  assertFits('string', bytes, 'bytes', 'string', constants.MAX_STRING_LENGTH)
}

/** Makes a typed array, or throws if it is too large for Node or the system refuses the memory. */
export function allocate<T>(ArrayType: { new (length: number): T; BYTES_PER_ELEMENT: number }, length: number): T {
  const bytes = length * ArrayType.BYTES_PER_ELEMENT
  assertBufferFits(bytes)
  try {
    return new ArrayType(length)
  } catch (error) {
    logIgnored('allocating a vector', error)
    const message = `The code ran, but its value has a vector of ${bytes} bytes, which is past the memory that Node can get`
    throw new ArfError('OUTPUT_TOO_LARGE', message, { size: bytes })
  }
}

/** The limits that the worker checks a value against. A value that `staysSerialized` takes no room on the heap. */
export function limitsForWorker(objectLimit: number, staysSerialized: boolean): RObject {
  const vectors = staysSerialized ? Infinity : HEAP_BYTES / heapCosts.vector
  const limits: Sizes = [Math.min(objectLimit, MEMORY_BYTES), ARRAY_ITEMS, constants.MAX_LENGTH, vectors]
  return { type: 'double', values: Float64Array.from(limits), attributes: new Map() }
}

/** Throws the error for a value that the worker has found to pass a limit. */
export function refuseSizes(sizes: number[], objectLimit: number): never {
  const [bytes, longestArray, largestBuffer, vectors] = sizes as Sizes
  if (bytes > objectLimit) throw tooLargeError('its value', { size: bytes, limit: objectLimit })
  assertArrayFits(longestArray)
  assertBufferFits(largestBuffer)
  new HeapBudget().spend(vectors * heapCosts.vector)
  const what = `its value takes ${bytes} bytes or more, and the limit is ${MEMORY_BYTES}, half of this machine's memory`
  throw pastLimit(what, bytes, MEMORY_BYTES)
}

function assertBufferFits(bytes: number): void {
  assertFits('vector', bytes, 'bytes', 'buffer', constants.MAX_LENGTH)
}

function assertFits(inR: string, size: number, unit: string, inJavaScript: string, limit: number): void {
  if (size <= limit) return
  const what = `its value has a ${inR} of ${size} ${unit}, and the limit for a JavaScript ${inJavaScript} is ${limit}`
  throw pastLimit(what, size, limit)
}

function pastLimit(what: string, size: number, limit: number): ArfError {
  return new ArfError('OUTPUT_TOO_LARGE', `The code ran, but ${what}`, { size, limit })
}
