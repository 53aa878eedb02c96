// Deciding when checkpoints use too much memory. A checkpoint shares each page with the worker until the worker changes the page.
import { freemem, totalmem } from 'node:os'

import { availableBytes } from '../../worker/memory-cap.js'
import { proportionalBytes, residentBytes } from '../../worker/memory-use.js'

/** The share of all memory that automatic checkpoints alone may hold. */
const HELD_SHARE = 0.25
/** The share that R, its checkpoints and this process may take together, before checkpoints are dropped. */
const TOTAL_SHARE = 0.8
/** With less than this share free on the machine, checkpoints are dropped for the sake of other programs. */
const FREE_SHARE = 0.05
/** Dropping checkpoints that hold less than this would help no one. */
const NEGLIGIBLE_BYTES = 16 * 1024 * 1024
/** The share of the free memory that R may copy ahead of one step. Each checkpoint then holds that much more of its own. */
const PREFAULT_SHARE = 1 / 48

/** Whether the checkpoints hold more memory than they may, beyond what they share with the worker. Both are given as pids. */
export async function holdTooMuch(worker: number, checkpoints: number[], extraBytes = 0): Promise<boolean> {
  const workerBytes = await residentBytes(worker)
  const isTooMuchWith = (heldBytes: number) => isTooMuch(workerBytes, heldBytes + extraBytes)
  // The quick count treats every page as unshared, so the slow count is needed only if the quick count is too high.
  if (!isTooMuchWith(await sum(checkpoints, residentBytes))) return false
  return isTooMuchWith((await sum([worker, ...checkpoints], proportionalBytes)) - workerBytes)
}

/** How many bytes the worker may copy from its checkpoints ahead of need. It is 0 unless they are well within their bound. */
export async function roomToPrefault(worker: number, checkpoints: number[], cap = Infinity): Promise<number> {
  // Copying can fill gaps between the worker's pages, and those count against its cap.
  const belowCap = cap - (await residentBytes(worker))
  const bytes = Math.floor(Math.min(PREFAULT_SHARE * Math.min(freemem(), availableBytes()), belowCap / 4))
  return bytes <= 0 || (await holdTooMuch(worker, checkpoints, 2 * bytes)) ? 0 : bytes
}

function isTooMuch(workerBytes: number, heldBytes: number): boolean {
  const limit = availableBytes()
  const isCrowded = workerBytes + heldBytes + process.memoryUsage.rss() > TOTAL_SHARE * limit
  return (
    heldBytes > NEGLIGIBLE_BYTES && (heldBytes > HELD_SHARE * limit || isCrowded || freemem() < FREE_SHARE * totalmem())
  )
}

async function sum(pids: number[], measure: (pid: number) => Promise<number>): Promise<number> {
  let bytes = 0
  for (const pid of pids) bytes += await measure(pid)
  return bytes
}
