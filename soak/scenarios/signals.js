// SIGKILL and SIGSTOP, for each of a session's three processes, at any moment of its life.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { setTimeout } from 'node:timers/promises'

import { Client } from '../../__test__/helpers/headless.js'
import { arfBin } from '../../__test__/helpers/scratch.js'
import { waitFor } from '../../__test__/helpers/wait.js'

const VICTIMS = ['arf', 'guard', 'R']
const MOMENTS = ['start', 'work', 'restart', 'shutdown']
/** About how long each moment lasts. */
const SPAN_MS = { start: 300, work: 100, restart: 200, shutdown: 15 }

export async function signals(trial) {
  const cases = VICTIMS.flatMap((victim) =>
    MOMENTS.flatMap((moment) => ['SIGKILL', 'SIGSTOP'].map((signal) => ({ victim, moment, signal }))),
  )
  const repeats = trial.isShort ? 1 : 8
  for (const blow of Array.from({ length: repeats }, () => cases).flat()) {
    // A stopped server can't act on the closing SIGTERM, so it always gets SIGCONT.
    const thaws = blow.victim === 'arf' || trial.random(4) > 0
    try {
      await strike(trial, { ...blow, thaws })
      await trial.checkNothingIsLeft()
    } catch (error) {
      error.stack = `${JSON.stringify({ ...blow, thaws })}\n${error.stack}`
      throw error
    }
  }
  return `${repeats * cases.length} sessions`
}

async function strike(trial, { victim, moment, signal, thaws }) {
  const { scratch } = trial
  const child = scratch.spawn(process.execPath, [arfBin, 'headless', '--json', '--ipc-eval-unrestricted'])
  let clients = []
  if (moment !== 'start') {
    await waitFor(() => child.out.includes('\n'))
    const r = new Client(scratch, JSON.parse(child.out), child)
    await r.evaluate('system("sleep 300 &")')
    const isServerKilled = victim === 'arf' && signal === 'SIGKILL'
    clients = Array.from({ length: 4 }, () => work(trial, r, isServerKilled))
    if (moment !== 'work') r.rpc(moment, {}).catch(() => {})
  }
  const finished = Promise.all(clients)
  finished.catch(() => {})

  await setTimeout(trial.random(SPAN_MS[moment]))
  const pid = findDescendant(child, VICTIMS.indexOf(victim))
  if (pid) trial.signal(pid, signal)
  if (signal === 'SIGSTOP') await setTimeout(trial.random(200))
  if (pid && signal === 'SIGSTOP' && thaws) trial.signal(pid, 'SIGCONT')

  child.kill('SIGTERM')
  await waitFor(() => child.exitCode !== null || child.signalCode !== null)
  await finished
}

/** Asks until the session is gone. Only a server that was killed may drop a request that has run. */
async function work(trial, r, isServerKilled) {
  for (;;) {
    try {
      const { error } = await trial.ledger.ask(r, 'Sys.sleep(0.002)')
      if (error) await setTimeout(5)
    } catch (error) {
      if (error instanceof assert.AssertionError) throw error
      if (isServerKilled || ['ENOENT', 'ECONNREFUSED', 'ECONNRESET', 'EPIPE'].includes(error.code)) return
      throw error
    }
  }
}

/** Returns nothing if the process hasn't begun yet, or has ended. */
function findDescendant(child, depth) {
  if (child.exitCode !== null) return undefined
  let { pid } = child
  try {
    for (let level = 0; level < depth; level++)
      pid = Number.parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, 'latin1'))
    return pid || undefined
  } catch {
    return undefined
  }
}
