import assert from 'node:assert/strict'
import { rmSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'

import { alternate, PAUSE, time } from '../measure.js'
import { ARROW_AND_DUCKDB, withGigabyte } from '../workspace.js'

/** Without `recover` a session keeps no files, and no checkpoints. */
const start = (rig, recover) => withGigabyte(rig, ARROW_AND_DUCKDB, { ...rig.confined, recover })

async function withAndWithoutUndo(rig, setUp, code, rounds) {
  const contender = async (recover) => {
    const r = await start(rig, recover)
    return async () => {
      await r.eval(setUp)
      // What the set-up wrote must not be flushed at the expense of what is timed.
      await rig.run('sync', [])
      // Only the session with undo makes a checkpoint, which has rows of its own. After a pause it is made already.
      await setTimeout(PAUSE)
      return time(() => r.eval(code))
    }
  }
  return alternate([await contender(true), await contender(false)], { rounds })
}

export default [
  {
    id: 'small-files',
    work: 'Writing 5,000 small files that can be undone',
    peer: 'The sandbox without undo',
    reach: 1.3,
    run: (rig) =>
      withAndWithoutUndo(
        rig,
        'dir.create(folder <- tempfile(tmpdir = "."))',
        'for (n in 1:5000) writeLines("small", file.path(folder, n))',
        7,
      ),
  },
  {
    id: 'overwrite',
    work: 'Overwriting a file of 500 MB so that it can be undone',
    peer: 'The sandbox without undo',
    reach: 1.3,
    run: (rig) =>
      withAndWithoutUndo(
        rig,
        'if (!exists("bytes")) writeBin(bytes <- raw(5e8), large <- tempfile(tmpdir = "."))',
        'writeBin(bytes, large)',
        5,
      ),
  },
  {
    id: 'undelete',
    work: 'Deleting 5 GB, and undoing that',
    peer: '`cp`',
    reach: 1 / 20,
    async run(rig) {
      const r = await start(rig, true)
      const [large, copy] = ['large', 'copy'].map((name) => join(rig.confined.cwd, name))
      await rig.run('dd', ['if=/dev/zero', `of=${large}`, 'bs=1000000', 'count=5000'])
      const ours = async () => {
        const ms = await time(async () => (await r.eval('unlink("large")'), r.undo({ files: true })))
        assert.equal(statSync(large).size, 5e9)
        return ms
      }
      const copying = () =>
        time(() => rig.run('cp', ['--reflink=never', '--sparse=never', large, copy])).finally(() => rmSync(copy))
      return alternate([ours, copying], { rounds: 3 })
    },
  },
]
