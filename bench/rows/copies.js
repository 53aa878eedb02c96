import assert from 'node:assert/strict'

import { createPool } from 'arf'

import { alternate, time } from '../measure.js'
import { ARROW_AND_DUCKDB, withGigabyte } from '../workspace.js'

const SAVE = 'save(x, file = "x.RData", compress = FALSE)'
const LIBRARIES = 'suppressMessages({ library(dplyr); library(ggplot2) })'

const checkpointRow = (packages) => ({
  peer: 'Uncompressed `save()`',
  async run(rig) {
    const r = await withGigabyte(rig, packages)
    const ours = async () => {
      let checkpoint
      const ms = await time(async () => (checkpoint = await r.checkpoint()))
      assert.equal(checkpoint.kind, 'fork')
      await checkpoint.release()
      return ms
    }
    return alternate([ours, () => time(() => r.eval(SAVE))], { rounds: 5 })
  },
})

const rollbackRow = (packages) => ({
  peer: 'Uncompressed `load()`',
  async run(rig) {
    const [r, other] = [await withGigabyte(rig, packages), await rig.session()]
    await r.eval(SAVE)
    const checkpoint = await r.checkpoint()
    const untilResult = async (session, restore) => {
      await session.eval('x <- NULL')
      return time(async () => assert.equal((await restore(), await session.eval('length(x)')).value, '[1] 125000000'))
    }
    return alternate(
      [
        () => untilResult(r, () => r.rollback(checkpoint)),
        () => untilResult(other, () => other.eval('load("x.RData")')),
      ],
      { rounds: 5 },
    )
  },
})

export default [
  { id: 'checkpoint', work: 'A checkpoint, with 1 GB in the workspace', reach: 1 / 30, ...checkpointRow() },
  {
    id: 'checkpoint-threads',
    work: 'The same with arrow and DuckDB in use',
    reach: 1 / 100,
    ...checkpointRow(ARROW_AND_DUCKDB),
  },
  { id: 'rollback', work: 'A rollback to the next result, with 1 GB', reach: 1 / 30, ...rollbackRow() },
  {
    id: 'rollback-threads',
    work: 'The same with arrow and DuckDB in use',
    reach: 1 / 30,
    ...rollbackRow(ARROW_AND_DUCKDB),
  },
  {
    id: 'pool-setup',
    work: "A pool's session with dplyr and ggplot2, when none is warm",
    peer: '`startSession()` and `library()`',
    reach: 1 / 15,
    async run(rig) {
      await rig.need('dplyr or ggplot2', 'Rscript', ['-e', LIBRARIES])
      const pool = createPool({ ...rig.sessionOptions, setup: LIBRARIES })
      rig.atEnd(() => pool.close())
      const untilResult = async (open) => {
        let r
        const ms = await time(async () =>
          assert.equal((await (r = await open()).eval('exists("ggplot")')).value, '[1] TRUE'),
        )
        await r.close()
        return ms
      }
      const ours = async () => {
        // This takes the one warm session, so the next has to be made.
        await pool.ready()
        const warm = await pool.acquire()
        return untilResult(() => pool.acquire()).finally(() => warm.close())
      }
      const fresh = async () => {
        const r = await rig.session()
        await r.eval(LIBRARIES)
        return r
      }
      return alternate([ours, () => untilResult(fresh)], { rounds: 15 })
    },
  },
]
