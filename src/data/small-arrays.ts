// V8 keeps a typed array of up to 64 bytes on its own heap, until something asks for the array's `buffer`. That makes the array
// several times as costly to make and to collect, which adds up in a list of many small vectors. So the bytes of a small array
// are copied through one shared buffer. A copy between arrays of the same type keeps the bits of every NaN.

export const SMALL_ARRAY_BYTES = 64

export type NumberArray = Float64Array | Int32Array | Uint8Array

const bytes = new Uint8Array(SMALL_ARRAY_BYTES)
const [doubles, integers] = [new Float64Array(bytes.buffer), new Int32Array(bytes.buffer)]

function viewOf(itemBytes: number): NumberArray {
  return itemBytes === 8 ? doubles : itemBytes === 4 ? integers : bytes
}

export function readSmallArray(source: Uint8Array, start: number, length: number, itemBytes: number): NumberArray {
  for (let at = 0; at < length * itemBytes; at++) bytes[at] = source[start + at] as number
  return viewOf(itemBytes).slice(0, length)
}

export function writeSmallArray(values: NumberArray, target: Uint8Array, start: number): void {
  const { byteLength, BYTES_PER_ELEMENT } = values
  viewOf(BYTES_PER_ELEMENT).set(values)
  for (let at = 0; at < byteLength; at++) target[start + at] = bytes[at] as number
}
