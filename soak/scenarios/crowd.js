// Many clients at once, who also interrupt, time out, hang up and restart R.
import assert from 'node:assert/strict'
import { readdirSync, readFileSync } from 'node:fs'
import { Agent } from 'node:http'
import { connect } from 'node:net'

import { waitFor } from '../../__test__/helpers/wait.js'
import { mebibytes, parentOf } from '../../bench/proc.js'

const CLIENTS = 64
const ROUNDS = 10
/** How much memory may grow in the last rounds. The heaps of Node and R grow in steps before they settle. */
const MEMORY_SLACK_MIB = 24

export async function crowd(trial) {
  const r = await trial.start()
  const requests = trial.isShort ? 10_000 : 100_000
  const usages = []
  for (let round = 0; round < ROUNDS; round++) {
    await runRound(trial, r, requests / ROUNDS, round < ROUNDS / 2)
    usages.push(await measure(r))
  }
  await trial.finish(r)

  // After the last restart, it takes two rounds for the record of the workspace's steps to reach its limit.
  const [middle, last] = [usages[ROUNDS / 2 + 1], usages.at(-1)]
  for (const name of Object.keys(last)) {
    assert.equal(last[name].descriptors, usages[0][name].descriptors, `descriptors of ${name}`)
    if (trial.isShort) continue
    const series = usages.map((usage) => Math.round(usage[name].memory))
    assert.ok(last[name].memory <= middle[name].memory + MEMORY_SLACK_MIB, `memory of ${name}: ${series}`)
  }
  const growth = Object.keys(last).map(
    (name) => `${name} ${[middle, last].map((usage) => Math.round(usage[name].memory)).join(' to ')}`,
  )
  return `replies ${JSON.stringify(trial.ledger.outcomes)}; MiB in the last rounds: ${growth.join(', ')}`
}

/** Restarts stop halfway through the run, since they would hide a leak in R. */
async function runRound(trial, r, requests, mayRestart) {
  let left = requests
  const client = async () => {
    const agent = trial.random(2) ? new Agent({ keepAlive: true, maxSockets: 1 }) : undefined
    while (left-- > 0) await act(trial, r, agent, mayRestart)
    agent?.destroy()
  }
  await Promise.all(Array.from({ length: CLIENTS }, client))
}

async function act(trial, r, agent, mayRestart) {
  const { ledger } = trial
  const roll = trial.random(1000)
  if (roll < 1 && mayRestart) return r.rpc('restart')
  if (roll < 10) return r.result('interrupt')
  if (roll < 20) return r.result(trial.pick(['session', 'history']), {})
  if (roll < 40) return hangUp(r, ledger.request('Sys.sleep(0.001)', { stream: roll < 30 }).body, trial.random(2) === 0)
  if (roll < 70) {
    const params = { timeout_ms: 1 + trial.random(60), interrupt_on_timeout: roll < 55 }
    return ledger.ask(r, 'Sys.sleep(0.005)', params, agent)
  }
  const work = trial.pick([
    'NULL',
    'x <- runif(100)',
    'print(1:50)',
    'warning("w")',
    'stop("e")',
    'cat(strrep("x", 9999))',
  ])
  const reply = await ledger.ask(r, roll < 73 ? 'system("echo child")' : work, { details: roll > 900 }, agent)
  if (reply.error) assert.ok([-32010, -32011].includes(reply.error.code), JSON.stringify(reply))
}

function hangUp(r, body, isHalfSent) {
  return new Promise((resolve, reject) => {
    const socket = connect(r.socket).on('close', resolve).on('error', reject)
    socket.write(isHalfSent ? body.slice(0, body.length / 2) : body, () => socket.destroy())
  })
}

async function measure(r) {
  const rPid = await r.rPid()
  const pids = { arf: r.child.pid, guard: parentOf(rPid), R: rPid }
  const countDescriptors = (pid) => readdirSync(`/proc/${pid}/fd`).length
  // The server may not have seen the last connection close yet. The listener is the one socket that should stay.
  await waitFor(() => countSocketsAt(r.socket) === 1)
  return Object.fromEntries(
    Object.entries(pids).map(([name, pid]) => [name, { memory: mebibytes(pid), descriptors: countDescriptors(pid) }]),
  )
}

/** Linux lists the server's end of each connection under the listener's path. */
function countSocketsAt(path) {
  return readFileSync('/proc/net/unix', 'utf8')
    .split('\n')
    .filter((line) => line.endsWith(` ${path}`)).length
}
