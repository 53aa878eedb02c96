import { mkdirSync } from 'node:fs'

import { runToEnd, startMcp } from '../helpers/mcp.js'
import { assertDrawnAsByPng } from '../helpers/pixels.js'
import { Scratch } from '../helpers/scratch.js'
import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const PLOT = 'library(ggplot2); p <- ggplot(mtcars, aes(wt, mpg)) + geom_point()'

test('a model gets no image from packages that only measure, and gets every real plot', async (t) => {
  const { run } = await startMcp(t)
  await runToEnd(run, PLOT)
  for (const [code, count] of [
    ['x <- plotly::ggplotly(p)', 0],
    ['x <- plotly::subplot(p, p)', 0],
    ['g <- ggplotGrob(p); grid::convertWidth(sum(g$widths), "in")', 0],
    ['ggplot() + theme_void()', 0],
    ['ggsave("blank.png", ggplot() + theme_void()); ggsave("blank.jpg", ggplot() + theme_void())', 0],
    ['grid::grid.draw(g)', 1],
    ['p; x <- plotly::ggplotly(p)', 1],
    ['ggsave("real.png", p); ggsave("real.jpg", p)', 2],
  ]) {
    t.like(await run(code), { status: 'done', images: { length: count } }, code)
  }
})

test('the figures of ggplot2, lattice and sf have the pixels that png() gives', async (t) => {
  const { r } = await startOwn(t)
  await r.eval(`${PLOT}; nc <- sf::st_read(system.file("shape/nc.shp", package = "sf"), quiet = TRUE)`)
  for (const code of [
    'p + aes(colour = hp, alpha = qsec) + facet_wrap(~cyl)',
    'ggplot(faithfuld, aes(waiting, eruptions, fill = density)) + geom_raster(interpolate = TRUE)',
    'lattice::wireframe(volcano, shade = TRUE)',
    'plot(sf::st_set_crs(nc["AREA"], NA))',
  ]) {
    await assertDrawnAsByPng(t, r, code)
  }
})

test('usethis names the file that it would open, and the code goes on', async (t) => {
  const { run } = await startMcp(t)
  await runToEnd(run, 'usethis::create_package("pkg", open = FALSE); setwd("pkg")')
  for (const [code, file] of [
    ['usethis::use_r("a")', 'R/a.R'],
    ['usethis::use_test("a")', 'tests/testthat/test-a.R'],
  ]) {
    const { status, text } = await run(`${code}; 1`)
    t.is(status, 'done')
    t.regex(text, new RegExp(`no editor here, so \\S+/${file} was not opened[^]*\\[1\\] 1`))
  }
})

test('on a full disk, a widget and a saved plot are errors that name the cause', async (t) => {
  const scratch = new Scratch(t)
  const disk = scratch.path('disk')
  mkdirSync(disk)
  const mount = ['sh', '-c', 'mount -t tmpfs -o size=20m small "$0" && TMPDIR=$0 exec "$@"', disk]
  const { run } = await startMcp(t, [], scratch, ['unshare', '--mount', ...mount])
  await runToEnd(run, `${PLOT}; x <- plotly::ggplotly(p); filler <- tempfile()`)
  const fill = (bytes) => `system(sprintf("cat /dev/zero > %s 2> /dev/null; truncate -s -${bytes} %1$s", filler))`
  for (const [free, code] of [
    [0, 'p'],
    [8192, 'ggsave(tempfile(fileext = ".png"), p)'],
    [1e6, 'x'],
    [5e6, 'x'],
    [4096, 'htmltools::browsable(htmltools::p("a"))'],
  ]) {
    const { status, text, images } = await run(`${fill(free)}; ${code}`)
    t.deepEqual([status, images], ['error', []], code)
    t.regex(text, /No space left on device/)
  }
  t.regex((await run('unlink(filler); x')).text, /plotly widget.*was saved as/)
})
