import { totalmem } from 'node:os'

import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'

const MiB = 1024 * 1024

/** All the memory that there is: the container's limit, or the machine's. */
export function availableBytes(): number {
  // Outside a container this is 0, or more than any machine has.
  return Math.min(process.constrainedMemory() || Infinity, totalmem())
}

export function assertMemoryCap(bytes: unknown): void {
  if (bytes === undefined || (Number.isSafeInteger(bytes) && (bytes as number) >= limits.leastMemoryBytes)) return
  throw new ArfError(
    'INVALID_PARAMS',
    `the memory cap must be a whole number of bytes, from ${showBytes(limits.leastMemoryBytes)} up, not ${String(bytes)}`,
  )
}

/** R's heap of vectors starts at 64 MiB and never shrinks below that, which would leave a small cap no room for packages. */
export function heapFlags(cap = Infinity): string[] {
  const mebibytes = Math.floor(cap / 8 / MiB)
  return mebibytes < 64 ? [`--min-vsize=${mebibytes}M`] : []
}

/** The words that name the cap in a message. */
export function describeCap(bytes: number): string {
  return `the memory cap of ${showBytes(bytes)} (--max-memory)`
}

function showBytes(bytes: number): string {
  return bytes >= 1024 * MiB ? `${Number((bytes / 1024 / MiB).toFixed(1))} GiB` : `${Math.round(bytes / MiB)} MiB`
}
