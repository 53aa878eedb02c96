// A client keeps a model of the workspace from nothing but what it is told. In any order of requests, timeouts, interrupts,
// crashes, undos, redos, rollbacks and restarts, each piece of its code must find the workspace that the model predicts.
import assert from 'node:assert/strict'
import { setImmediate } from 'node:timers/promises'

import fc from 'fast-check'

import * as operations from '../../dist/workspace/operations/public.js'
import { Workspace } from '../../dist/workspace/workspace.js'
import { useFakeClock } from '../helpers/clock.js'
import { scriptWorkers } from '../helpers/scripted-worker.js'
import { test } from '../helpers/test.js'

const SEED = Number(process.env.ARF_TEST_SEED ?? 24)
const RUNS = Number(process.env.ARF_TEST_RUNS ?? 3000)

const action = (weight, type, fields = {}) => ({ weight, arbitrary: fc.record({ type: fc.constant(type), ...fields }) })
const actions = fc.array(
  fc.oneof(
    action(10, 'evaluate', {
      behaviour: fc.constantFrom(
        'ok',
        'ok',
        'ok',
        'ok',
        'error',
        'error',
        'slow',
        'slow',
        'stubborn',
        'stubborn',
        'crash',
        'quit',
      ),
      timeoutMs: fc.constantFrom(undefined, undefined, 0, 100),
      interruptOnTimeout: fc.boolean(),
      isAtomic: fc.constantFrom(false, false, true),
    }),
    action(20, 'step', { count: fc.integer({ min: 1, max: 6 }), isPatient: fc.constantFrom(false, false, true) }),
    action(5, 'wait', { ms: fc.constantFrom(100, 250, 4000) }),
    action(3, 'cancel', { back: fc.nat(3) }),
    action(1, 'abandon', { back: fc.nat(3) }),
    action(2, 'interrupt'),
    action(3, 'undo', { steps: fc.integer({ min: 1, max: 2 }), isByOther: fc.boolean() }),
    action(3, 'redo'),
    action(2, 'checkpoint'),
    action(2, 'rollback'),
    action(1, 'restart'),
    action(1, 'crash'),
    action(2, 'callback'),
    action(1, 'killCheckpoint'),
  ),
  { minLength: 5, maxLength: 70, size: 'max' },
)

/** `isShared` means that there is another client, so this one says which workspace it knows, as `connect()` does. */
async function play({ recover, isShared, force, actions: script }, clock, seen) {
  const world = scriptWorkers(recover)
  const workspace = new Workspace({ launch: { cwd: '/' }, recover, workerClass: world.workerClass })
  /** In the order in which they were made. Each gets the `reply` or the `error` that the client heard. */
  const calls = []
  let known = workspace.generation.startedAt

  const send = (operation, params, options) => {
    const call = { name: operation.name, params }
    const hear = (heard) => {
      Object.assign(call, heard)
      const { started_at = '' } = heard.error?.data ?? { ...heard.reply?.details, ...heard.reply?.value }
      if (started_at > known) known = started_at
    }
    calls.push(call)
    try {
      call.request = workspace.run(operation, params, { ...options, ifStartedAt: isShared ? known : undefined })
      call.request.result.then(
        (reply) => hear({ reply }),
        (error) => hear({ error }),
      )
      void call.request.settled.then(() => (call.isSettled = true))
    } catch (error) {
      hear({ error, isSettled: true })
    }
  }
  const step = async (isPatient) => {
    for (const worker of world.workers.filter(({ exit }) => !exit)) worker.step(isPatient)
    await setImmediate()
  }
  const current = () => world.workers.findLast(({ exit }) => !exit)
  const play = {
    evaluate: ({ behaviour, ...options }) =>
      send(operations.evaluate, { code: `${calls.length} ${behaviour}` }, options),
    async step({ count, isPatient }) {
      while (count-- > 0) await step(isPatient)
    },
    wait: ({ ms }) => clock.advance(ms, setImmediate),
    cancel: ({ back }) => calls.at(-1 - back)?.request?.cancel(),
    abandon: ({ back }) => calls.at(-1 - back)?.request?.abandon(),
    interrupt: () => workspace.interrupt(),
    undo({ steps, isByOther }) {
      if (!isShared || !isByOther) return send(operations.undo, { steps })
      try {
        workspace.run(operations.undo, { steps })
      } catch (error) {
        assert.equal(error.code, 'R_EXITED')
      }
    },
    redo: () => send(operations.redo, {}),
    checkpoint: () => send(operations.checkpoint, {}),
    rollback: () =>
      send(operations.rollback, { checkpoint: calls.findLast(({ reply }) => reply?.value?.id)?.reply.value.id ?? '' }),
    restart() {
      if (!isShared) calls.push({ name: 'restart', reply: {}, isSettled: true })
      workspace.restart().catch((error) => assert.ok(['STARTUP_FAILED', 'R_EXITED'].includes(error.code)))
    },
    crash: () => current()?.die(),
    callback: () => current()?.beginCallback(),
    killCheckpoint: () => Object.assign([...world.sleepers].at(-1) ?? {}, { isAlive: false }),
  }

  // The last two requests check the final workspace. The first of them may be refused, with news.
  const finish = { type: 'step', count: 3, isPatient: true }
  const drain = async (isDone) => {
    for (let count = 0; !isDone(); count++) {
      assert.ok(count < 500, 'the workspace is stuck')
      await play.step(finish)
    }
  }
  for (const { type, ...fields } of script) {
    await play[type](fields)
    await setImmediate()
  }
  for (let count = 0; count < 2 && !force; count++) {
    await drain(() => calls.every(({ isSettled }) => isSettled))
    play.evaluate({ behaviour: 'ok' })
  }
  let isStopped = false
  void workspace.stop('The test is over', force).then(() => (isStopped = true))
  if (force) await play.wait({ ms: 3000 })
  await drain(() => isStopped && calls.every(({ isSettled }) => isSettled))

  assert.deepEqual([world.workers.filter(({ exit }) => !exit).length, world.sleepers.size], [0, 0], 'something leaked')
  checkAgainstModel(calls, world.runs, seen)
}

function checkAgainstModel(calls, runs, seen) {
  const ids = runs.map(({ code }) => parseInt(code))
  assert.ok(
    ids.every((id, at) => at === 0 || id > ids[at - 1]),
    'code ran twice, or out of order',
  )
  // The steps that stand. An undo can go back over a `quit()`, so those of an R that has ended stay, and the last is marked.
  let model = []
  const undoneSteps = new Map()
  const checkpoints = new Map()
  const without = (undone) => {
    for (const step of model) if (undone.includes(step.code)) undoneSteps.set(step.code, step)
    return model.filter(({ code }) => !undone.includes(code))
  }
  const inWorkspace = () => model.slice(model.findLastIndex(({ isLast }) => isLast) + 1).map(({ code }) => code)
  for (const { name, params, reply, error } of calls) {
    assert.ok(reply || error.name === 'ArfError', error)
    const { workspace, undone } = error ? { ...error.data, workspace: error.workspace } : (reply.details ?? {})
    seen.add(`${name} ${error?.code ?? reply.outcome} ${workspace}`)
    // The client was told that its rollback is still going on, so from here it can't know the workspace.
    if (name !== 'evaluate' && error?.data?.running) return
    if (name === 'evaluate') {
      const run = runs.find(({ code }) => code === params.code)
      assert.equal(run !== undefined, error?.data.started !== false, `${params.code} was told: ${error?.message}`)
      if (run) assert.deepEqual(run.found, inWorkspace(), `${params.code} found another workspace`)
      if (run && workspace !== 'rolledBack') model = [...model, { code: params.code }]
    }
    if (workspace === 'rolledBack') model = without(undone)
    else if (workspace === 'replaced' || workspace === 'gone' || name === 'restart')
      model = model.map((step, at) => (at === model.length - 1 ? { ...step, isLast: true } : step))
    else if (reply && name === 'undo') model = without(reply.value.undone)
    else if (reply && name === 'redo') model = [...model, ...reply.value.redone.map((code) => undoneSteps.get(code))]
    else if (reply && name === 'checkpoint') checkpoints.set(reply.value.id, model)
    else if (reply && name === 'rollback') model = checkpoints.get(params.checkpoint)
  }
}

test('in any order of events, what a client is told is true', async (t) => {
  const seen = new Set()
  const scenario = fc.record({ recover: fc.boolean(), isShared: fc.boolean(), force: fc.boolean(), actions })
  const property = fc.asyncProperty(scenario, async (given) => {
    const clock = useFakeClock()
    await play(given, clock, seen).finally(clock.restore)
  })
  await fc.assert(property, { seed: SEED, numRuns: RUNS, includeErrorInReport: true })

  // The scenarios must reach each kind of failure, or the property would hold for want of them.
  const failures = ['error kept', 'error rolledBack', 'TIMEOUT kept', 'TIMEOUT rolledBack', 'R_INTERRUPTED replaced']
  for (const workspace of ['rolledBack', 'replaced', 'gone']) failures.push(`R_EXITED ${workspace}`)
  for (const failure of failures) t.true(seen.has(`evaluate ${failure}`), failure)
  for (const name of ['undo', 'redo', 'rollback']) t.true(seen.has(`${name} success undefined`), name)
})
