// One table of failures, which each front end must account for in the same way.
import { frontEnds } from './front-ends.js'
import { WAIT_FOR_GO } from './mcp.js'
import { test } from './test.js'
import { waitFor } from './wait.js'

const KILL = 'tools::pskill(Sys.getpid(), tools::SIGKILL)'
const STUCK = 'suspendInterrupts({ file.create("stuck"); while (!file.exists("never")) NULL })'
const go = ({ scratch }) => scratch.write('work/go', '')
const interruptWhenStuck = async (session) => {
  go(session)
  await waitFor(() => session.scratch.has('work/stuck'))
  await session.interrupt()
}
const exited = (workspace) => ({ code: 'R_EXITED', workspace })

/**
 * `x` is 1, then the running request sets it to 2 and goes on to `ending`, and the queued one adds 10. `running` and `queued` are
 * their failures, and `x` is what the workspace must then hold if those were true.
 */
const failures = {
  'an error': { ending: 'stop("no")', act: go, running: { code: 'R_ERROR', workspace: 'kept' }, x: '12' },
  'a timeout': { timeout: 1000, running: { code: 'TIMEOUT', workspace: 'kept' }, x: '12' },
  'a timeout in the queue': { queuedTimeout: 50, queued: { code: 'TIMEOUT', workspace: 'kept' }, x: '2' },
  'an interrupt': {
    act: (session) => session.interrupt(),
    running: { code: 'R_INTERRUPTED', workspace: 'kept' },
    x: '12',
  },
  'an ignored interrupt': {
    ending: STUCK,
    act: interruptWhenStuck,
    running: { code: 'R_INTERRUPTED', workspace: 'rolledBack' },
    queued: exited('rolledBack'),
    x: '1',
  },
  'a crash': { ending: KILL, act: go, running: exited('rolledBack'), queued: exited('rolledBack'), x: '1' },
  'a crash with no checkpoint': {
    recover: false,
    ending: KILL,
    act: go,
    running: exited('gone'),
    queued: exited('gone'),
  },
  'quit()': { ending: 'quit()', act: go, running: exited('gone'), queued: exited('gone') },
  'a restart': {
    act: (session) => session.restart(),
    running: { code: 'R_INTERRUPTED', workspace: 'replaced' },
    queued: exited('replaced'),
    x: 'NULL',
  },
}

const mcpStatuses = { rolledBack: 'recovered', replaced: 'exited', gone: 'exited' }
/** The words that a failure's message must have. */
const words = { kept: /^(?![^]*workspace)/, rolledBack: /workspace is back/, replaced: /is gone/, gone: /is gone/ }

export function testFailuresThrough(frontEnd) {
  const isMcp = frontEnd === 'mcp'
  const check = (t, outcome, expected) => {
    if (!expected) return t.is(outcome.code, undefined, outcome.message)
    t.like(outcome, expected)
    t.regex(outcome.message, words[expected.workspace])
    if (isMcp)
      t.is(outcome.status, mcpStatuses[expected.workspace] ?? (expected.code === 'R_ERROR' ? 'error' : 'interrupted'))
  }

  for (const [name, failure] of Object.entries(failures)) {
    const { recover = true, ending = 'NULL', timeout, queuedTimeout, act, x } = failure
    // A call of `r_eval` has no timeout, since waiting never stops its code.
    if (isMcp && (timeout || queuedTimeout)) continue

    test(`${name} says what became of the workspace`, async (t) => {
      const session = await frontEnds[frontEnd](t, recover)
      const run = async (code) => (await session.send(code)).outcome
      await run('x <- 1')
      const running = await session.send(`x <- 2; invisible(file.create("begun")); ${WAIT_FOR_GO}; ${ending}`, {
        timeout,
      })
      await waitFor(() => session.scratch.has('work/begun'))
      const queued = await session.send('x <- x + 10', { timeout: queuedTimeout })
      await (act ? act(session) : queuedTimeout && queued.outcome.then(() => go(session)))

      check(t, await running.outcome, failure.running)
      // MCP drops the code behind any failure.
      if (isMcp) t.is((await queued.outcome).status, 'dropped')
      else check(t, await queued.outcome, failure.queued)
      if (x) t.is((await run('cat(deparse(get0("x")))')).stdout, isMcp && x === '12' ? '2' : x)
      else t.is((await run('1')).workspace, 'gone')
    })
  }

  // A session of one's own has no other client, and each `arf ipc` command is a new one, which knew no earlier workspace.
  if (frontEnd !== 'connected' && !isMcp) return
  test("another client's undo says what was undone, and by whom", async (t) => {
    const session = await frontEnds[frontEnd](t, true)
    const run = async (code) => (await session.send(code)).outcome
    await run('x <- 1')
    const running = await session.server.begin(`x <- 2; ${WAIT_FOR_GO}`)
    const undo = await session.server.enqueue('undo', { steps: 2, client: 'other' })
    const queued = await session.send('x <- 3')
    go(session)
    await Promise.all([running.reply, undo.reply])

    const outcome = await queued.outcome
    t.like(outcome, exited('rolledBack'))
    t.regex(outcome.message, /^The client "other" used undo, which undid `.*x <- 2.*` and `x <- 1`\..* was not run\.$/)
    t.is((await run('cat(exists("x"))')).stdout, 'FALSE')
  })
}
