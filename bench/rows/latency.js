import assert from 'node:assert/strict'
import { setTimeout } from 'node:timers/promises'

import { alternate, time } from '../measure.js'
import { evaluateOnce, keepAlive } from '../peers/clients.js'
import { startRserve } from '../peers/rserve.js'
import { arfBin } from '../rig.js'

const MANY = { rounds: 20, batch: 500 }

/** callr is an R library, so R itself times each interrupt. */
const CALLR = `
session <- callr::r_session$new()
input <- file("stdin", "r")
while (length(readLines(input, 1))) {
  session$call(function() repeat {})
  Sys.sleep(0.1)
  start <- Sys.time()
  session$interrupt()
  while (is.null(session$read())) session$poll_process(-1)
  stopifnot(session$run(function() 1 + 1) == 2)
  cat(1000 * as.numeric(Sys.time() - start, units = "secs"), "\\n")
}`

async function rserveSum(rig) {
  const rserve = await (await startRserve(rig))()
  return () => time(async () => assert.equal(await rserve.text('1+1'), '[1] 2\n'))
}

async function findOriginal(rig) {
  const original = process.env.BENCH_ORIGINAL_ARF ?? 'original-arf'
  await rig.need('The original arf', original, ['--version'])
  return original
}

/**
 * Times the call after a pause. The original arf looks for requests on a timer, so the pause varies over one period of
 * that timer, or every request would arrive at the same point in it.
 */
function apart(call) {
  let count = 0
  return () => setTimeout(75 + ((count++ * 17) % 50)).then(() => time(call))
}

/** The session has the sandbox and undo, as it does by default. */
async function timeAgent(rig, pauseMs, rounds) {
  const { cwd } = rig.confined
  const agent = (...args) => rig.run(process.execPath, [arfBin, 'agent', ...args, '--project', cwd])
  await agent('start')
  rig.atEnd(() => agent('stop'))
  const calls = [() => agent('eval', '1'), () => rig.run(process.execPath, ['-e', '0'])]
  return alternate(
    calls.map((call) => () => setTimeout(pauseMs).then(() => time(call))),
    { rounds },
  )
}

export default [
  {
    id: 'api',
    work: '`1+1` through `startSession()`',
    peer: 'Rserve',
    reach: 0.5,
    async run(rig) {
      const r = await rig.session()
      return alternate(
        [() => time(async () => assert.equal((await r.eval('1+1')).value, '[1] 2')), await rserveSum(rig)],
        MANY,
      )
    },
  },
  {
    id: 'api-sandbox',
    work: 'The same with the sandbox and a memory cap',
    peer: 'Without them',
    reach: 1,
    async run(rig) {
      const sum = (r) => () => time(async () => assert.equal((await r.eval('1+1')).value, '[1] 2'))
      return alternate([sum(await rig.session(rig.confined)), sum(await rig.session())], MANY)
    },
  },
  {
    id: 'socket',
    work: '`1+1` on a kept-alive socket',
    peer: 'Rserve',
    reach: 2,
    async run(rig) {
      const evaluate = keepAlive(rig, (await rig.headless()).socket)
      return alternate([() => time(evaluate), await rserveSum(rig)], MANY)
    },
  },
  {
    id: 'connection',
    work: 'A new connection a request, 100 ms apart',
    peer: 'The original arf',
    reach: 1 / 20,
    async run(rig) {
      const servers = [await rig.headless(), await rig.headless([await findOriginal(rig)])]
      const calls = servers.map(({ socket }) => apart(() => evaluateOnce(socket)))
      return alternate(calls, { rounds: 10, batch: 7 })
    },
  },
  {
    id: 'cli',
    work: '`arf ipc eval 1`, whole process',
    peer: '`node -e 0`',
    reach: 1.35,
    async run(rig) {
      await rig.headless()
      return alternate(
        [
          [arfBin, 'ipc', 'eval', '1'],
          ['-e', '0'],
        ].map((args) => () => time(() => rig.run(process.execPath, args))),
        { rounds: 100 },
      )
    },
  },
  {
    id: 'cli-original',
    work: 'The same, 100 ms apart',
    peer: "The original arf's call",
    reach: 1,
    async run(rig) {
      const calls = []
      for (const command of [[process.execPath, arfBin], [await findOriginal(rig)]]) {
        const { child } = await rig.headless(command)
        const args = [...command.slice(1), 'ipc', 'eval', '--pid', String(child.pid), '1']
        calls.push(apart(() => rig.run(command[0], args)))
      }
      return alternate(calls, { rounds: 10, batch: 7 })
    },
  },
  {
    id: 'agent',
    work: '`arf agent eval 1`, whole process, 300 ms apart',
    peer: '`node -e 0`',
    reach: 1.5,
    run: (rig) => timeAgent(rig, 300, 30),
  },
  {
    id: 'agent-rapid',
    work: 'The same with no pause, so that each call waits for its checkpoint',
    peer: '`node -e 0`',
    reach: 1.5,
    run: (rig) => timeAgent(rig, 0, 100),
  },
  {
    id: 'interrupt',
    work: 'Interrupt to next result',
    peer: 'callr',
    reach: 1 / 10,
    async run(rig) {
      await rig.need('callr', 'Rscript', ['-e', 'library(callr)'])
      const [r, callr] = [await rig.session(), rig.spawn('Rscript', ['-e', CALLR])]
      const ours = async () => {
        const looping = r.eval('repeat {}').catch(() => {})
        await setTimeout(100)
        return time(async () => assert.equal((await r.interrupt(), await looping, await r.eval('1+1')).value, '[1] 2'))
      }
      return alternate([ours, () => (callr.stdin.write('\n'), callr.nextLine().then(Number))], { rounds: 30 })
    },
  },
]
