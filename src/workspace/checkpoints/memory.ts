// How much memory a worker's forks hold that the worker doesn't. They share every page until one side changes it.
import { readFile } from 'node:fs/promises'
import { freemem, totalmem } from 'node:os'

import { availableBytes } from '../../worker/memory-cap.js'

/** The share of all memory that automatic checkpoints alone may hold. */
const HELD_SHARE = 0.25
/** The share that R, its checkpoints and this process may take together, before checkpoints make way for R. */
const TOTAL_SHARE = 0.8
/** With less than this share free on the machine, they make way for other programs too. */
const FREE_SHARE = 0.05
/** Dropping checkpoints that hold less than this would help no one. */
const NEGLIGIBLE_BYTES = 16 * 1024 * 1024

/** Whether the sleeping processes hold more than they may beside the live one. */
export async function holdTooMuch(live: number, sleeping: number[]): Promise<boolean> {
  const liveBytes = await readBytes(live, 'status', 'RssAnon')
  // Counting each as if it shared nothing is instant, whereas the kernel has to visit every page to count shares.
  if (!isTooMuch(liveBytes, await sum(sleeping, 'status', 'RssAnon'))) return false
  return isTooMuch(liveBytes, (await sum([live, ...sleeping], 'smaps_rollup', 'Pss_Anon')) - liveBytes)
}

function isTooMuch(liveBytes: number, heldBytes: number): boolean {
  const limit = availableBytes()
  const isCrowded = liveBytes + heldBytes + process.memoryUsage.rss() > TOTAL_SHARE * limit
  return (
    heldBytes > NEGLIGIBLE_BYTES && (heldBytes > HELD_SHARE * limit || isCrowded || freemem() < FREE_SHARE * totalmem())
  )
}

async function sum(pids: number[], file: string, field: string): Promise<number> {
  let bytes = 0
  for (const pid of pids) bytes += await readBytes(pid, file, field)
  return bytes
}

/** A process that has ended holds nothing. */
async function readBytes(pid: number, file: string, field: string): Promise<number> {
  const text = await readFile(`/proc/${pid}/${file}`, 'latin1').catch(() => '')
  return 1024 * Number(new RegExp(`^${field}:\\s+(\\d+) kB`, 'm').exec(text)?.[1] ?? 0)
}
