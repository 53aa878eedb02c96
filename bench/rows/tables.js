import assert from 'node:assert/strict'

import { DataFrame } from 'arf'

import { alternate, time } from '../measure.js'
import { startRserve } from '../peers/rserve.js'

const ROWS = 1_000_000
/** Every string is different, which is the slowest case. */
const TABLE = `{ i <- seq_len(${ROWS}); d <- data.frame(x = runif(i), s = paste0("id", i), f = factor(letters[i %% 26 + 1]), day = .Date(i %% 1000 + 0)); NULL }`

async function withTable(rig) {
  const r = await rig.session()
  await r.eval(TABLE)
  return r
}

const timed = (...actions) =>
  alternate(
    actions.map((action) => () => time(action)),
    { rounds: 9 },
  )

export default [
  ...['get', 'set'].map((way) => ({
    id: `table-${way}`,
    work: `A million rows of numbers, strings, factors and dates, \`${way}\``,
    peer: 'Rserve',
    reach: 0.5,
    async run(rig) {
      const [r, rserve] = [await withTable(rig), await (await startRserve(rig))()]
      await rserve.text(TABLE)
      const table = await r.get('d')
      const { x, s, f, day } = table.columns
      assert.deepEqual((await rserve.getTable('d'))[1].at(-1), s.at(-1))
      if (way === 'get')
        return timed(
          () => r.get('d'),
          () => rserve.getTable('d'),
        )

      const columns = [[x], [s], [f.values, f.attributes], [day.values, day.attributes]]
      const attributes = { ...table.attributes, 'row.names': Int32Array.of(-(2 ** 31), -ROWS) }
      const figures = await timed(
        () => r.set('e', table),
        () => rserve.setTable('e', columns, attributes),
      )
      assert.equal(await rserve.text('identical(d[-1], e[-1])'), '[1] TRUE\n')
      return figures
    },
  })),
  {
    id: 'table-arrow',
    work: 'The same table as Arrow',
    peer: '`get`',
    reach: 1,
    async run(rig) {
      const r = await withTable(rig)
      return timed(
        () => r.get('d', { as: 'arrow' }),
        () => r.get('d'),
      )
    },
  },
  {
    id: 'rows',
    work: '200,000 row objects in, and out again',
    peer: '`JSON.parse(JSON.stringify(rows))`',
    reach: 2,
    async run(rig) {
      const r = await rig.session()
      const rows = Array.from({ length: 200_000 }, (_, id) => ({
        id,
        x: Math.random(),
        name: `id${id}`,
        group: 'abc'[id % 3],
        day: `2025-01-${10 + (id % 20)}`,
      }))
      const ours = async () => {
        await r.set('d', DataFrame.fromRows(rows, { types: { day: 'date' } }))
        assert.deepEqual((await r.get('d', { as: 'plain' })).at(-1), rows.at(-1))
      }
      return timed(ours, () => JSON.parse(JSON.stringify(rows)))
    },
  },
]
