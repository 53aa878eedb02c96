import { spawnSync } from 'node:child_process'

import { isWindows } from './scratch.js'
import { waitFor } from './wait.js'

function ask(pid, column) {
  return spawnSync('ps', ['-o', `${column}=`, '-p', String(pid)], { encoding: 'utf8' }).stdout.trim()
}

function exists(pid) {
  try {
    return process.kill(pid, 0)
  } catch {
    return false
  }
}

/** A zombie counts as dead: in a container there may be no init to reap it. */
export const isAlive = (pid) => (isWindows ? exists(pid) : /^[^Z]/.test(ask(pid, 'stat')))

export const parentOf = (pid) => Number(ask(pid, 'ppid'))

/** Stops a process. Its other threads go on working until one of them has taken the signal, so this waits for that. */
export function freeze(pid) {
  process.kill(pid, 'SIGSTOP')
  return waitFor(() => ask(pid, 'stat').startsWith('T'))
}

export function waitUntilGone(...pids) {
  return waitFor(
    () => !pids.some(isAlive),
    () => `the end of processes ${pids.filter(isAlive)}`,
  )
}

export function waitUntilReaped(...pids) {
  return waitFor(() => !pids.some(exists))
}
