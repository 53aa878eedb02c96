// A few bytes of Arrow can stand for a table of any size, so the room for each part is claimed before the part is made.
import { ARRAY_ITEMS, HEAP_BYTES, heapCosts } from '../capacity.js'

const UNPACKED_BYTES = 2 ** 31
const ADVICE = 'Choose fewer with the option columns, or read it in R'

export class NoRoomError extends RangeError {}

export class Room {
  readonly #mostHeap: number
  readonly #mostUnpacked: number
  #heap = 0
  #unpacked = 0

  /** `bytes` lowers both limits. */
  constructor(bytes = Infinity) {
    this.#mostHeap = Math.min(bytes, HEAP_BYTES)
    this.#mostUnpacked = Math.min(bytes, UNPACKED_BYTES)
  }

  claimUnpacked(bytes: number): void {
    if ((this.#unpacked += bytes) > this.#mostUnpacked)
      throw new NoRoomError(
        `The Arrow columns unpack to ${this.#unpacked} bytes or more, and the limit is ${this.#mostUnpacked}. ${ADVICE}`,
      )
  }

  /** `bytesEach` is the heap that an item takes besides its slot in the array. */
  claimItems(count: number, bytesEach = 0): void {
    if (count > ARRAY_ITEMS)
      throw new NoRoomError(`An Arrow column has ${count} items, and the limit is ${ARRAY_ITEMS}`)
    this.claimHeap(count * (heapCosts.item + bytesEach))
  }

  claimHeap(bytes: number): void {
    if ((this.#heap += bytes) > this.#mostHeap)
      throw new NoRoomError(
        `The Arrow columns need more than ${this.#mostHeap} bytes of Node's heap, a limit that --max-old-space-size raises. ${ADVICE}`,
      )
  }
}
