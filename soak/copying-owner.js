// The program that the scenario `copies` kills parts of. It changes, copies and rewinds workspaces at random, keeps a
// model of what each should hold, and fails if R ever differs from what the replies have said. It prints a dot a step.
import assert from 'node:assert/strict'

import { ArfError, startSession } from 'arf'
import { uniformInt } from 'pure-rand/distribution/uniformInt'
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus'

const MOST_SESSIONS = 4
const MOST_CHECKPOINTS = 4
const generator = xoroshiro128plus(Number(process.argv[2]))
const pick = (choices) => choices[uniformInt(generator, 0, choices.length - 1)]
const sessions = new Set()
let count = 0
let isStopping = false
process.on('SIGTERM', () => (isStopping = true))

/** Each change says what it changed from, so that a reply which names the undone code says where the workspace is. */
const change = (from) => `stopifnot(x == ${from}); x <- ${++count}`
const rewind = (model, undone = []) =>
  undone.length > 0 && (model.x = Number(/x == (\d+)/.exec(undone.at(-1))?.[1] ?? NaN))

const actions = [
  async (model) => {
    const code = change(model.x)
    const to = count
    await model.r.eval(code)
    model.x = to
  },
  async (model) => {
    const error = await model.r.eval(`${change(model.x)}; stop("wanted")`, { atomic: true }).catch((thrown) => thrown)
    if (!error.message?.startsWith('wanted')) throw error
    // The checkpoint was killed, and the error says that the workspace didn't go back.
    if (!error.rolledBack) model.x = NaN
  },
  async (model) => {
    model.checkpoints.push({ checkpoint: await model.r.checkpoint(), x: model.x })
    if (model.checkpoints.length > MOST_CHECKPOINTS) await model.checkpoints.shift().checkpoint.release()
  },
  async (model) => {
    if (model.checkpoints.length === 0) return
    const { checkpoint, x } = pick(model.checkpoints)
    await model.r.rollback(checkpoint)
    model.x = x
  },
  async (model) => rewind(model, (await model.r.undo()).undone),
  async (model) => {
    if (sessions.size < MOST_SESSIONS) sessions.add({ r: await model.r.fork(), x: model.x, checkpoints: [] })
  },
  (model) => uniformInt(generator, 0, 5) === 0 && close(model),
]

function close(model) {
  sessions.delete(model)
  return model.r.close()
}

async function step(model) {
  try {
    if (Number.isNaN(model.x)) model.x = await model.r.call('get0', ['x'], { named: { ifnotfound: -1 }, unbox: true })
    await (model.x === -1 ? close(model) : pick(actions)(model))
  } catch (error) {
    // An R error here is `stopifnot()`, which has found a workspace other than the one that the replies described.
    assert.ok(error instanceof ArfError && error.code !== 'R_ERROR', error)
    if (error.rolledBack) rewind(model, error.data.undone)
    else if (error.code === 'R_EXITED') await close(model)
  }
}

async function start() {
  const r = await startSession({ recover: true })
  const model = { r, x: 0, checkpoints: [] }
  sessions.add(model)
  await r.eval('x <- 0').catch(() => close(model))
}

while (!isStopping) {
  if (sessions.size === 0) await start().catch((error) => assert.equal(error.code, 'STARTUP_FAILED'))
  await Promise.all([...sessions].map(step))
  process.stdout.write('.')
}
await Promise.all([...sessions].map(close))
