import { readFileSync } from 'node:fs'

import { forBothWays } from '../helpers/sessions.js'

const sizeOf = ({ data }) => [data.subarray(1, 4).toString(), data.readUInt32BE(16), data.readUInt32BE(20)]

forBothWays('there is a plot for each page that a call drew or changed', async (t, r) => {
  const steps = [
    ['par(mar = c(4, 4, 1, 1))', 0],
    ['plot(1:3)', 1],
    ['par(cex = 2); strwidth("a"); 1', 0],
    ['abline(h = 2)', 1],
    ['for (i in 1:3) plot(i)', 3],
    ['{ abline(h = 3); plot(4) }', 2],
    ['par(mfrow = c(1, 2)); plot(1); plot(2)', 1],
    ['plot(3)', 1],
    ['plot(4)', 1],
    ['grid::grid.newpage(); grid::grid.circle()', 1],
    ['grid::grid.text("more")', 1],
    ['dev.off()', 0],
    ['{ plot(5); dev.off() }', 1],
    ['grid::convertWidth(grid::stringWidth("a"), "in"); plot(6)', 1],
    ['1', 0],
  ]
  const images = new Set()
  for (const [code, count] of steps) {
    const { plots } = await r.eval(code)
    t.deepEqual(
      plots.map(sizeOf),
      Array.from({ length: count }, () => ['PNG', 840, 600]),
      code,
    )
    for (const plot of plots) images.add(plot.data.toString('base64'))
  }
  t.is(images.size, 14)
})

forBothWays('a figure built over several calls is the figure built in one', async (t, r) => {
  const steps = ['par(mfrow = c(1, 2))', 'plot(cars)', 'plot(pressure)', 'abline(h = 200)']
  let last
  for (const code of steps) last = await r.eval(code)
  const [whole] = (await r.eval(`dev.off(); ${steps.join(';')}`)).plots
  t.true(whole.data.equals(last.plots[0].data) && whole.data.equals(readFileSync(whole.path)))
})

forBothWays('plots have their place among the outputs, and come with an error', async (t, r) => {
  const { outputs } = await r.eval('cat("a"); plot(1); cat("b"); plot(2)')
  t.deepEqual(
    outputs.map(({ type }) => type),
    ['stdout', 'plot', 'stdout', 'plot'],
  )
  t.is((await t.throwsAsync(r.eval('{ plot(3); stop("after") }'))).plots.length, 1)
})

forBothWays('format and size are options, and a figure survives a change of them', async (t, r) => {
  t.deepEqual((await r.eval('plot(1)', { plot: { width: 500, height: 400 } })).plots.map(sizeOf), [['PNG', 500, 400]])
  t.deepEqual((await r.eval('1', { plot: { format: 'svg' } })).plots, [])
  const { plots } = await r.eval('abline(h = 1); plot(2)', { plot: { format: 'svg' } })
  t.deepEqual(
    plots.map(({ format, data }) => [format, data.includes('</svg>')]),
    [
      ['svg', true],
      ['svg', true],
    ],
  )
  t.deepEqual((await r.eval('dev.new(width = 600, height = 480, units = "px"); plot(1)')).plots.map(sizeOf), [
    ['PNG', 600, 480],
  ])
  await t.throwsAsync(r.eval('1', { plot: { width: 0 } }), { code: 'INVALID_PARAMS', message: /plot\.width/ })
})

forBothWays("the user's own device is left alone", async (t, r, { sandbox }) => {
  t.is((await r.eval('plot(1); pdf("mine.pdf"); plot(2)')).plots.length, 1)
  t.like(await r.eval('abline(h = 2); names(dev.cur())'), { value: '[1] "pdf"', plots: [] })
  t.deepEqual((await r.eval('dev.off()')).plots, [])
  t.regex(readFileSync(sandbox.path('work/mine.pdf'), 'latin1'), /\/Count 1/)
})
