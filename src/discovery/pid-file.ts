import { lstatSync, readFileSync, rmSync, writeFileSync } from 'node:fs'

import { ArfError } from '../protocol/errors.js'
import { isRunning, startTime } from './processes.js'

/** Start times are counted in ticks since boot, and converting them isn't exact. */
const CLOCK_SLACK_MS = 2000

/** Writes this process's pid, replacing the file of an owner that is dead. Returns a function that removes it. */
export function claimPidFile(path: string): () => void {
  const pid = String(process.pid)
  try {
    removeIfStale(path)
    writeFileSync(path, pid, { flag: 'wx', mode: 0o600 })
  } catch (error) {
    throw new ArfError('STARTUP_FAILED', `cannot write the PID file ${path}: ${(error as Error).message}`)
  }
  return () => {
    // The slot may have been given to another session since.
    if (lstatSync(path, { throwIfNoEntry: false })?.isFile() && readFileSync(path, 'latin1') === pid) rmSync(path)
  }
}

function removeIfStale(path: string): void {
  const file = lstatSync(path, { throwIfNoEntry: false })
  if (!file) return
  const text = file.isFile() && file.size < 32 ? readFileSync(path, 'latin1').trim() : undefined
  if (text === undefined || !/^\d*$/.test(text)) throw new Error('something that is not a PID file is already there')

  const owner = Number(text)
  // A process that began after the file was written has only inherited the number, as this one may have.
  const isOwned =
    owner > 0 && owner !== process.pid && isRunning(owner) && (startTime(owner) ?? 0) <= file.mtimeMs + CLOCK_SLACK_MS
  if (isOwned) throw new Error(`it belongs to the running process ${owner}`)
  rmSync(path)
}
