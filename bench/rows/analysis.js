import assert from 'node:assert/strict'
import { setTimeout } from 'node:timers/promises'

import { setup, steps } from '../analysis/flights.js'
import { alternate, PAUSE, summarize, time } from '../measure.js'
import { MCP_CONSOLE_PLOT_SIZE, needMcpConsole, startArf, startMcpConsole, startPlainR } from '../peers/runners.js'

const ROUNDS = 7
const PACES = ['paused', 'hurried']
const PEER_NAMES = { peer: 'mcp-console', plain: 'Plain R' }

/** Returns each contender's times: by pace, then by round, then by step. */
async function timeSteps(rig, wanted) {
  await needMcpConsole(rig)
  await rig.need("The analyst's stack", 'Rscript', ['-e', 'library(nycflights13); library(duckdb)'])
  const contenders = { arf: await startArf(rig), peer: await startMcpConsole(rig), plain: await startPlainR(rig) }
  await contenders.peer(MCP_CONSOLE_PLOT_SIZE)
  const times = {}
  for (const [name, send] of Object.entries(contenders)) {
    assert.match(await send(setup), /\[1\] 12/)
    // R compiles a function at its second call.
    for (const step of [...wanted, ...wanted]) await send(step.code)
    times[name] = { paused: [], hurried: [] }
  }
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, send] of Object.entries(contenders)) {
      for (const pace of PACES) times[name][pace].push(await timeRound(send, wanted, pace))
    }
  }
  return times
}

async function timeRound(send, wanted, pace) {
  const times = {}
  for (const { id, code, shows } of wanted) {
    if (pace === 'paused') await setTimeout(PAUSE)
    times[id] = await time(async () => assert.match(await send(code), shows))
  }
  // What a server does after its last reply must not slow the next contender.
  if (pace === 'hurried') await setTimeout(PAUSE)
  return times
}

// The rows share one run, of as many steps as they need.
let shared
function allTimes(rig, isWanted) {
  const wanted = steps.filter(({ id }) => isWanted(`analysis-${id}`) || isWanted('analysis-whole'))
  return (shared ??= timeSteps(rig, wanted))
}

/** The figures of arf and of the one that it is judged against, and then all the others. */
function compare(times, pace, against, timeOf) {
  const figures = (name, at) => summarize(times[name][at].map(timeOf))
  const names = Object.keys(times)
  const byPace = PACES.map((at) => [at, Object.fromEntries(names.map((name) => [name, figures(name, at).median]))])
  return [figures('arf', pace), figures(against, pace), Object.fromEntries(byPace)]
}

const timeStart = (rig, start) => async () => {
  let send
  const taken = await time(async () => assert.match(await (send = await start(rig))('1 + 1'), /\[1\] 2/))
  await send.stop()
  return taken
}

export default [
  ...steps.map(({ id, work, against, goal }) => ({
    id: `analysis-${id}`,
    work,
    peer: PEER_NAMES[against],
    reach: goal,
    run: async (rig, isWanted) => compare(await allTimes(rig, isWanted), 'paused', against, (round) => round[id]),
  })),
  {
    id: 'analysis-whole',
    work: 'All those steps, back to back',
    peer: PEER_NAMES.peer,
    reach: 1.3,
    run: async (rig, isWanted) =>
      compare(await allTimes(rig, isWanted), 'hurried', 'peer', (round) =>
        Object.values(round).reduce((a, b) => a + b),
      ),
  },
  {
    id: 'analysis-start',
    work: 'Start to first result over MCP',
    peer: PEER_NAMES.peer,
    reach: 0.5,
    async run(rig) {
      await needMcpConsole(rig)
      return alternate([timeStart(rig, startArf), timeStart(rig, startMcpConsole)], { rounds: 15 })
    },
  },
]
