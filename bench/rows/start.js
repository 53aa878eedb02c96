import assert from 'node:assert/strict'
import { setTimeout } from 'node:timers/promises'

import { createPool } from 'arf'

import { alternate, time } from '../measure.js'
import { evaluateOnce } from '../peers/clients.js'
import { startRserve } from '../peers/rserve.js'

/** Times `start` up to its first result. It returns a function that ends what it started, which is not timed. */
async function timeThenEnd(start) {
  let end
  const ms = await time(async () => (end = await start()))
  await end()
  return ms
}

const rscript = (rig) => () =>
  timeThenEnd(async () => {
    const child = rig.spawn('Rscript', ['-e', '1+1'])
    assert.equal(await child.nextLine(), '[1] 2')
    return child.stop
  })

const firstResult = (open) => () =>
  timeThenEnd(async () => {
    const r = await open()
    assert.equal((await r.eval('1+1')).value, '[1] 2')
    return () => r.close()
  })

export default [
  {
    id: 'start',
    work: 'Start to first result, from `startSession()`',
    peer: 'Rscript',
    reach: 1.1,
    run: (rig) => alternate([firstResult(() => rig.session()), rscript(rig)], { rounds: 30 }),
  },
  {
    id: 'start-sandbox',
    work: 'The same with the sandbox and a memory cap',
    peer: 'Without them',
    reach: 1.1,
    run: (rig) =>
      alternate([firstResult(() => rig.session(rig.confined)), firstResult(() => rig.session())], { rounds: 30 }),
  },
  {
    id: 'start-headless',
    work: 'Start to first result, `arf headless`',
    peer: 'Rscript',
    reach: 1.3,
    run(rig) {
      const ours = () =>
        timeThenEnd(async () => {
          const { child, socket } = await rig.headless()
          await evaluateOnce(socket)
          return child.stop
        })
      return alternate([ours, rscript(rig)], { rounds: 30 })
    },
  },
  {
    id: 'pool',
    work: 'First result from a warm pool',
    peer: 'A new Rserve connection',
    reach: 1,
    async run(rig) {
      const connect = await startRserve(rig)
      const pool = createPool(rig.sessionOptions)
      rig.atEnd(() => pool.close())
      const theirs = () =>
        timeThenEnd(async () => {
          const rserve = await connect()
          assert.equal(await rserve.text('1+1'), '[1] 2\n')
          return () => rserve.close()
        })
      const whenQuiet = (sample) => () =>
        pool
          .ready()
          .then(() => setTimeout(20))
          .then(sample)
      return alternate([firstResult(() => pool.acquire()), theirs].map(whenQuiet), { rounds: 30 })
    },
  },
]
