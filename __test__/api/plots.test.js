import { readFileSync } from 'node:fs'

import { forBothWays } from '../helpers/sessions.js'
import { waitFor } from '../helpers/wait.js'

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
      Array.from({ length: count }, () => ['PNG', 840, 840]),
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

forBothWays("the user's own device is left alone", async (t, r, { scratch }) => {
  t.is((await r.eval('plot(1); pdf("mine.pdf"); plot(2)')).plots.length, 1)
  t.like(await r.eval('abline(h = 2); names(dev.cur())'), { value: '[1] "pdf"', plots: [] })
  t.deepEqual((await r.eval('dev.off()')).plots, [])
  t.regex(readFileSync(scratch.path('work/mine.pdf'), 'latin1'), /\/Count 1/)
})

/** The image that the code gives on a fresh device. */
async function imageOf(r, code) {
  return (await r.eval(`graphics.off(); ${code}`)).plots.at(-1).data
}

forBothWays('a page that is changed and closed in one expression comes back', async (t, r) => {
  const expected = await imageOf(r, 'plot(1:3); abline(h = 1.5)')
  for (const ending of ['dev.off()', 'graphics.off()', 'plot.new()', 'grid::grid.newpage()', 'dev.new()']) {
    await r.eval('graphics.off(); plot(1:3)')
    const { plots } = await r.eval(`{ abline(h = 1.5); ${ending} }`)
    t.deepEqual(
      plots.map(({ data }) => data.equals(expected)),
      [true],
      ending,
    )
  }
})

forBothWays('what leaves no mark returns no plot', async (t, r) => {
  await r.eval('library(grid); grid.circle()')
  for (const code of ['pushViewport(viewport()); popViewport()', 'grid.ls()', 'convertWidth(stringWidth("a"), "in")'])
    t.deepEqual((await r.eval(code)).plots, [], code)
  await r.eval('plot(1:3)')
  for (const code of ['clip(1, 2, 1, 2)', 'legend("top", "a", plot = FALSE)', 'p <- recordPlot()', 'plot.new()'])
    t.deepEqual((await r.eval(code)).plots, [], code)
  t.is((await r.eval('p')).plots.length, 1)
})

forBothWays('a blank page is no plot, and the least mark makes it one', async (t, r) => {
  const bare = 'plot(1, axes = FALSE, ann = FALSE'
  for (const format of ['png', 'svg']) {
    for (const [code, count] of [
      [`${bare}, type = "n")`, 0],
      [`${bare}, type = "n"); ${bare}, col = NA); dev.off()`, 0],
      ['grid::grid.newpage(); grid::grid.rect(gp = grid::gpar(col = NA))', 0],
      [`${bare}, pch = ".", col = "grey99")`, 1],
      ['grid::grid.newpage(); grid::grid.rect(gp = grid::gpar(col = NA, fill = "red"))', 1],
    ]) {
      t.is((await r.eval(code, { plot: { format } })).plots.length, count, `${format}: ${code}`)
    }
  }
})

forBothWays('a blank image that the code saves is no plot, unless the code shows it', async (t, r) => {
  const count = async (code) => (await r.eval(code, { plot: { saved: true } })).plots.length
  for (const device of ['png("a")', 'png("a", bg = "transparent")', 'jpeg("a")']) {
    t.is(await count(`${device}; plot(1); dev.off()`), 1, device)
    t.is(await count(`${device}; plot.new(); strwidth("a"); dev.off()`), 0, device)
    t.is(await count('browseURL("a")'), 1, device)
  }
  t.is(await count('writeBin(readBin("a", "raw", 1000), "cut"); browseURL("cut")'), 0)
})

forBothWays('saved images are found whatever percent signs their paths have', async (t, r) => {
  await r.eval('dir.create("my%20data"); setwd("my%20data")')
  for (const name of ['a.png', 'a%d.png', 'a%%d.png']) {
    const { plots } = await r.eval(`png("${name}"); plot(1); dev.off()`, { plot: { saved: true } })
    t.is(plots.length, 1, name)
  }
})

forBothWays('a saved image that is past a limit is named', async (t, r) => {
  const options = { plot: { saved: true } }
  const pad = 'writeBin(c(readBin("big.png", "raw", 1e6), raw(2^25)), "big.png")'
  const large = await r.eval(`for (f in c("big.png", "small.png")) { png(f); plot(1); dev.off() }; ${pad}`, options)
  t.regex(large.stderr, /^\S+big\.png is not shown, because it is larger than 32 MiB\.\n$/)
  t.is(large.plots.length, 1)

  const pages = 'png("p%d.png", 9, 9, bg = "red"); par(mar = rep(0, 4)); for (i in 1:103) plot(i); dev.off()'
  const many = await r.eval(pages, options)
  t.regex(many.stderr, /^Only the last 100 of 103 saved images are sent\. The first is \S+p1\.png\.\n$/)
  t.is(many.plots.length, 100)
  t.regex(many.plots.at(-1).path, /p103\.png$/)
})

forBothWays('a page that cannot be drawn again is an error, and not half an image', async (t, r) => {
  const code = 'x <- 1; plot(1); recordGraphics(points(x), list(), globalenv()); rm(x)'
  const error = await t.throwsAsync(r.eval(code, { plot: { format: 'svg' } }), {
    code: 'R_ERROR',
    message: /could not be drawn again.*'x' not found/,
  })
  t.deepEqual(error.plots, [])
  t.is((await r.eval('plot(2)')).plots.length, 1)
})

forBothWays("what forked workers draw doesn't disturb the session's plots", async (t, r) => {
  const [first, second] = [await imageOf(r, 'plot(1); abline(h = 1)'), await imageOf(r, 'plot(2)')]
  await r.eval('graphics.off(); plot(1)')
  const forks = 'parallel::mclapply(1:4, function(i) { hist(rnorm(50)); if (i == 4) dev.off(); i }, mc.cores = 2)'
  t.like(await r.eval(`sum(unlist(${forks}))`), { value: '[1] 10', plots: [] })
  const { plots } = await r.eval('abline(h = 1); plot(2)')
  t.deepEqual(
    plots.map(({ data }) => data),
    [first, second],
  )
})

forBothWays('a forked worker can draw text after the session has', async (t, r) => {
  await r.eval('plot(1)')
  const draw =
    'function(i) { png(f <- tempfile()); plot(i, main = "a", family = "serif"); dev.off(); file.size(f) > 0 }'
  t.is((await r.eval(`unlist(parallel::mclapply(1:2, ${draw}, mc.cores = 2))`)).value, '[1] TRUE TRUE')
})

forBothWays('pages come as they are finished, and all of them come with an interrupt', async (t, r) => {
  const expected = [await imageOf(r, 'plot(1)'), await imageOf(r, 'plot(2)'), await imageOf(r, 'plot(3)')]
  const [early, abort] = [[], new AbortController()]
  let isAsleep = false
  const running = r.eval('for (i in c(1, 2, 3)) eval(bquote(plot(.(i)))); cat("asleep"); Sys.sleep(60)', {
    signal: abort.signal,
    onOutput: () => (isAsleep = true),
    onPlot: ({ data }) => early.push(data),
  })
  await waitFor(() => isAsleep)
  t.deepEqual(early, expected.slice(0, 2))
  abort.abort()
  const { plots, outputs } = await t.throwsAsync(running, { code: 'R_INTERRUPTED' })
  t.deepEqual([plots.map(({ data }) => data), early], [expected, expected])
  t.deepEqual(
    outputs.map(({ type }) => type),
    ['plot', 'plot', 'plot', 'stdout'],
  )
})

forBothWays('an interrupt also ends the redrawing of a slow page', async (t, r) => {
  const abort = new AbortController()
  const code = `plot(1); plot(2); again <- FALSE
    recordGraphics(if (again) Sys.sleep(60), list(), globalenv()); again <- TRUE; cat("asleep"); Sys.sleep(60)`
  const error = await t.throwsAsync(
    r.eval(code, { signal: abort.signal, onOutput: () => abort.abort(), plot: { format: 'svg' } }),
  )
  t.like(error, { code: 'R_INTERRUPTED', data: { running: false }, plots: { length: 1 } })
  // Another format would move the page to another device, which draws it again.
  t.like(await r.eval('length(dev.list())', { plot: { format: 'svg' } }), { value: '[1] 1', plots: [] })
})

forBothWays('an open page comes at a prompt, and stands once in the result', async (t, r) => {
  const answers = ['hist(x)', 'abline(h = 1)', 'x', 'c']
  const seenAtPrompts = []
  let count = 0
  const { plots } = await r.eval('f <- function(x) { browser(); 1 }; f(1:9)', {
    onPlot: () => count++,
    onInput: () => (seenAtPrompts.push(count), answers.shift()),
  })
  t.deepEqual(seenAtPrompts, [0, 1, 2, 2])
  t.deepEqual(
    plots.map(({ data }) => data),
    [await imageOf(r, 'x <- 1:9; hist(x); abline(h = 1)')],
  )
})

forBothWays("the pages so far come with R's exit", async (t, r) => {
  t.like(await t.throwsAsync(r.eval('plot(1); plot(2); quit()')), { code: 'R_EXITED', plots: { length: 2 } })
})

forBothWays("every layout that fits R's own page fits ours", async (t, r) => {
  for (const layout of ['c(5, 1)', 'c(1, 8)'])
    t.is((await r.eval(`par(mfrow = ${layout}); plot(1)`)).plots.length, 1, layout)
  t.is((await r.eval('dev.size()')).value, '[1] 7 7')
})

forBothWays('a finished page survives the loss of its file', async (t, r) => {
  const expected = await imageOf(r, 'plot(1)')
  const { plots } = await r.eval('plot(1); unlink(tempdir(), recursive = TRUE); plot(2)')
  t.deepEqual([plots.length, plots[0].data], [2, expected])
})

forBothWays('an open page survives dev.control()', async (t, r) => {
  const expected = await imageOf(r, 'plot(1); abline(h = 1)')
  for (const setting of ['enable', 'inhibit'])
    t.deepEqual(await imageOf(r, `plot(1); dev.control("${setting}"); abline(h = 1)`), expected)
})

forBothWays('handing a page over takes no random numbers', async (t, r) => {
  await r.eval('set.seed(1); plot(1); recordGraphics(points(1, runif(1)), list(), globalenv())')
  t.is((await r.eval('second <- runif(1); set.seed(1); second == runif(2)[2]')).value, '[1] TRUE')
})

forBothWays(
  'plots past the limit are an error, unless they were taken as they came',
  async (t, r) => {
    const code = 'for (i in 1:20) plot(i)'
    await t.throwsAsync(r.eval(code), { code: 'OUTPUT_TOO_LARGE', message: /its plots/ })
    let count = 0
    t.like(await r.eval(code, { onPlot: () => count++ }), { truncated: true })
    t.is(count, 20)
  },
  { maxOutputBytes: 30_000 },
)
