import assert from 'node:assert/strict'
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

import { createPool } from 'arf'

import { alternate, time } from '../measure.js'
import { parentOf, shareOfMemory, withDescendants } from '../proc.js'
import { Absent } from '../rig.js'

const USERS = 30
const LIBRARIES = 'suppressMessages({ library(dplyr); library(ggplot2) })'
const sandbox = { isolate: true, net: false }

/**
 * Both sides have all the users arrive at once, and end when each has read their file. The pool is ready by then, as a
 * service's is, and its template counts in the memory.
 */
async function compare(rig, figure, rounds) {
  if (process.platform !== 'linux') throw new Absent('only Linux has forks')
  await rig.need('dplyr or ggplot2', 'Rscript', ['-e', LIBRARIES])
  const folders = Array.from({ length: USERS }, (_, index) => join(rig.folder, 'users', String(index)))
  for (const [index, folder] of folders.entries()) {
    mkdirSync(folder, { recursive: true })
    writeFileSync(join(folder, 'upload.csv'), `user\n${index}\n`)
  }
  const pool = createPool({ ...rig.sessionOptions, cwd: rig.confined.cwd, sandbox, setup: LIBRARIES })
  rig.atEnd(() => pool.close())
  await pool.ready()

  const serve = (open) => async () => {
    let sessions
    const arrive = async (cwd, index) => {
      const r = await open(cwd)
      assert.equal((await r.eval('read.csv("upload.csv")$user')).value, `[1] ${index}`)
      return r
    }
    const ms = await time(async () => (sessions = await Promise.all(folders.map(arrive))))
    const guards = new Set(sessions.map(({ pid }) => parentOf(pid)))
    const mebibytes = [...guards].flatMap(withDescendants).reduce((sum, pid) => sum + shareOfMemory(pid), 0)
    await Promise.all(sessions.map((r) => r.close()))
    return { ms, mebibytes }[figure]
  }
  const start = async (cwd) => {
    const r = await rig.session({ cwd, sandbox })
    await r.eval(LIBRARIES)
    return r
  }
  return alternate([serve((cwd) => pool.acquire({ cwd })), serve(start)], { rounds })
}

export default [
  {
    id: 'users-ready',
    work: `${USERS} isolated users with dplyr and ggplot2, from a pool`,
    peer: `${USERS} starts`,
    reach: 1 / 10,
    run: (rig) => compare(rig, 'ms', 3),
  },
  {
    id: 'users-memory',
    work: 'The memory of those, MiB',
    peer: `${USERS} starts`,
    reach: 1 / 3,
    run: (rig) => compare(rig, 'mebibytes', 1),
  },
]
