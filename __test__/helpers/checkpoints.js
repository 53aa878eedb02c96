import { execFileSync } from 'node:child_process'

import { parentOf } from './processes.js'
import { waitFor } from './wait.js'

/** Loads the routines of `fixtures/native.c` into a session of the API. */
export function loadNative(r, scratch) {
  return r.eval(`dyn.load("${scratch.compileNative()}")`)
}

/** Makes this R one that can't be forked, so that its checkpoints are images. */
export async function forceImages(r, scratch) {
  await loadNative(r, scratch)
  await r.eval('.Call("prevent_fork")')
}

/** What `cat()` prints for the expression. */
export async function text(r, expression) {
  return (await r.eval(`cat(${expression})`)).stdout
}

/** The pids of the checkpoints under the same guard as this R, oldest first. */
export function checkpointsBeside(rPid) {
  const listing = execFileSync('ps', ['-A', '-o', 'pid=,ppid=,stat=,comm='], { encoding: 'utf8' })
  const parents = [rPid, parentOf(rPid)]
  return listing
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .filter(
      ([, parent, state, name]) => name === 'arf-checkpoint' && parents.includes(Number(parent)) && state[0] !== 'Z',
    )
    .map(([pid]) => Number(pid))
}

/** Runs a step, and returns the pid of the checkpoint that is made after it. */
export async function stepAndRest(r, code) {
  await r.eval(code)
  // The owner's timer can't have fired yet, since this runs in the same turn of the event loop as the reply.
  const earlier = checkpointsBeside(r.pid)
  return waitFor(() => checkpointsBeside(r.pid).find((pid) => !earlier.includes(pid)))
}
