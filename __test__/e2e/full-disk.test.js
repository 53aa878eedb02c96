import { mkdirSync } from 'node:fs'

import { connect } from 'arf'

import { startUnrestricted } from '../helpers/headless.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

/** Starts a session whose temp folder is on a small disk. R's `fill(bytes)` leaves only that much of the disk free. */
async function startOnSmallDisk(t) {
  const scratch = new Scratch(t)
  const disk = scratch.path('disk')
  mkdirSync(disk)
  const mount = ['sh', '-c', 'mount -t tmpfs -o size=1m,nr_inodes=100 small "$0" && exec "$@"', disk]
  const wrapper = ['unshare', '--map-root-user', '--mount', ...mount]
  const { socket } = await startUnrestricted(t, [], { scratch, wrapper, env: { TMPDIR: disk } })
  const r = await connect({ socket })
  t.teardown(() => r.close())
  await r.eval(`filler <- "${disk}/filler"
    fill <- function(bytes) system(sprintf("cat /dev/zero > %s 2> /dev/null; truncate -s -%d %1$s", filler, bytes))`)
  return { r, scratch }
}

const NO_SPACE = /a plot could not be written to \S+: No space left on device/

test('a plot that is missing or cut short on a full disk is an error that names the cause', async (t) => {
  const { r } = await startOnSmallDisk(t)
  for (const [code, plot] of [
    ['plot(1:999)', {}],
    ['{ plot(1:999); dev.off() }', {}],
    ['plot(1:999)', { format: 'svg' }],
    ['{ plot(1:999); dev.off() }', { format: 'svg' }],
    ['png(f <- tempfile()); plot(sin(1:999)); dev.off()', { saved: true }],
  ]) {
    for (const free of [0, 4096]) {
      await r.eval(`graphics.off(); fill(${free})`)
      const error = await t.throwsAsync(r.eval(`${code}; ran <- ${free}`, { plot }), {
        code: 'R_ERROR',
        message: NO_SPACE,
      })
      t.like(error, { plots: [], line: null }, code)
      t.is((await r.eval('ran')).value, `[1] ${free}`)
    }
  }
  t.is((await r.eval('unlink(filler); plot(1)')).plots.length, 1)
})

test('the plots that fitted come with the error, and an error of the code stays the error', async (t) => {
  const { r } = await startOnSmallDisk(t)
  const error = await t.throwsAsync(r.eval('plot(1); plot(2); fill(0); stop("own")'), { message: 'own' })
  t.is(error.plots.length, 1)
  t.regex(error.stderr, NO_SPACE)
  t.regex((await r.eval('?median')).value, /Compute the sample median/)
})

test('a script whose plot is lost fails', async (t) => {
  const { scratch } = await startOnSmallDisk(t)
  const script = scratch.write('work/a.R', 'fill(0)\nplot(1)\n')
  const { code, stderr } = await scratch.arf(['ipc', 'run', '--plots-dir', 'plots', script])
  t.is(code, 1)
  t.regex(stderr, NO_SPACE)
})

test('a temp folder that takes no new file is an error that names the cause', async (t) => {
  const { r } = await startOnSmallDisk(t)
  await r.eval('plot(1)')
  await r.eval('files <- paste0(filler, 1:100); file.create(files)')
  for (const code of ['abline(h = 1)', 'plot(2)'])
    await t.throwsAsync(r.eval(code), { code: 'R_ERROR', message: NO_SPACE })
  await t.throwsAsync(r.eval('dev.new()'), {
    code: 'R_ERROR',
    message: /cannot be written in \S+: No space left on device/,
  })
  t.is((await r.eval('unlink(files); plot(3)')).plots.length, 1)

  const replaced = 'graphics.off(); unlink(tempdir(), recursive = TRUE); file.create(tempdir()); plot(4)'
  await t.throwsAsync(r.eval(replaced), { code: 'R_ERROR', message: /cannot be written in \S+: Not a directory/ })
  await r.eval('unlink(tempdir())')
  t.is((await r.eval('file.create(tempfile())')).value, '[1] TRUE')
})
