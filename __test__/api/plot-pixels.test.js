import { readFileSync } from 'node:fs'

import { assertDrawnAsByPng, decodePng } from '../helpers/pixels.js'
import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const greys = (count) =>
  `grid.raster(matrix(c(grey(0:255 / 255), "red")[pmin(1:272, ${count})], 16), width = 1, height = 1, interpolate = FALSE)`

test('an image has the pixels that png() gives', async (t) => {
  const { r } = await startOwn(t)
  await r.eval('library(grid)')
  for (const code of [
    'plot(cars, main = expression(sqrt(alpha^2) ~ "é"), family = "serif")',
    'plot(iris[1:3], col = iris$Species, pch = 19)',
    'image(volcano, useRaster = TRUE); contour(volcano, add = TRUE)',
    'par(bg = "transparent"); plot(1:3, col = "red", axes = FALSE, ann = FALSE)',
    'par(bg = NA); plot(1:20, col = hcl.colors(20, alpha = 0.4), pch = 19, cex = 14)',
    'grid.rect(gp = gpar(fill = linearGradient(c("red", "transparent", "blue"))))',
    'pushViewport(viewport(mask = circleGrob(gp = gpar(fill = radialGradient(c(1, NA)))))); grid.rect(gp = gpar(fill = 3))',
    'pushViewport(viewport(clip = circleGrob())); grid.rect(gp = gpar(fill = 3))',
    'grid.group(circleGrob(gp = gpar(fill = 2)), "xor", rectGrob(height = 0.5, gp = gpar(fill = 4)))',
    greys(256),
    greys(257),
  ]) {
    await assertDrawnAsByPng(t, r, code)
  }
})

test('a page is drawn once', async (t) => {
  const { r } = await startOwn(t)
  const { plots } = await r.eval('n <- 0; plot(1); recordGraphics(n <<- n + 1, list(), globalenv())')
  await r.eval('abline(h = 1)')
  await r.rollback(await r.checkpoint())
  await r.eval('abline(v = 1); plot(2)')
  t.deepEqual([plots.length, (await r.eval('n')).value], [1, '[1] 1'])
})

test('a figure goes on in a fork and after a rollback, and earlier images keep their files', async (t) => {
  const { r } = await startOwn(t)
  const imageOf = async (session, code) => (await session.eval(code)).plots[0]
  const expected = await imageOf(r, 'plot(1); abline(h = 1); dev.off()')
  await r.eval('plot(1)')
  const [checkpoint, fork] = [await r.checkpoint(), await r.fork()]
  t.teardown(() => fork.close())
  const undone = await imageOf(r, '{ abline(v = 1); plot(2) }')
  await r.rollback(checkpoint)
  for (const session of [fork, r]) {
    const { data, path } = await imageOf(session, '{ abline(h = 1); plot(3) }')
    t.true(data.equals(expected.data) && data.equals(readFileSync(path)))
  }
  t.true(undone.data.equals(readFileSync(undone.path)))
})

test("the user's own cairo-png device writes its files, also after ours has failed to open", async (t) => {
  const { r, scratch } = await startOwn(t)
  await r.eval('plot(1)')
  await t.throwsAsync(r.eval('dev.new(width = -1)'), { message: /invalid 'width'/ })
  await r.eval('png("mine%d.png", 300, 200, type = "cairo-png"); plot(1); plot(2); dev.off()')
  for (const name of ['mine1.png', 'mine2.png'])
    t.like(decodePng(readFileSync(scratch.path(`work/${name}`))), { width: 300, height: 200 })
})

test('with another type of bitmap, as on macOS and Windows, pages are drawn again and read from files', async (t) => {
  const { r } = await startOwn(t)
  const imagesOf = async (code) => (await r.eval(code)).plots.map(({ data }) => decodePng(data).rgba)
  const code = 'abline(h = 1); plot(2); unlink(tempdir(), recursive = TRUE); plot(3)'
  await r.eval('plot(1)')
  const expected = await imagesOf(code)
  await r.eval('graphics.off(); options(bitmapType = "cairo-png"); plot(1)')
  await r.rollback(await r.checkpoint())
  t.deepEqual(
    (await imagesOf(code)).map((pixels, page) => pixels.equals(expected[page])),
    [true, true, true],
  )
})

test('an error inside a mask, a path, a group or a pattern does not spoil the next plot', async (t) => {
  const { r } = await startOwn(t)
  const [expected] = (await r.eval('plot(1)')).plots
  await r.eval('library(grid); bad <- grob(cl = "bad"); drawDetails.bad <- function(x, recording) stop("own")')
  for (const code of [
    'pushViewport(viewport(mask = bad))',
    'pushViewport(viewport(clip = bad))',
    'grid.group(bad)',
    'grid.rect(gp = gpar(fill = pattern(bad)))',
    'grid.fill(bad)',
  ]) {
    await t.throwsAsync(r.eval(`graphics.off(); ${code}`), { message: 'own' })
    const { plots } = await r.eval('{ plot(1); plot(1) }')
    t.deepEqual(
      plots.map(({ data }) => data.equals(expected.data)),
      [true, true],
      code,
    )
  }
})
