import { startHeadless } from '../helpers/headless.js'
import { freeze } from '../helpers/processes.js'
import { forBothWays, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

forBothWays('inspect() summarises a table by its values', async (t, r) => {
  await r.eval(`set.seed(1); seed <- .Random.seed
    d <- data.frame(n = c(NA, -2.5, 7), day = as.Date("2025-01-31") + c(2, NA, 0), f = factor(c("b", "b", NA)), "a b" = c("NA", NA, " x"), ok = c(TRUE, NA, FALSE), check.names = FALSE)
    d$items <- list(1:2, NULL, "z")`)
  t.deepEqual(await r.inspect('d'), {
    class: ['data.frame'],
    shape: [3, 6],
    text: [
      'd: data.frame 3 x 6',
      'n <numeric> 1 NA; -2.5 to 7',
      'day <Date> 1 NA; 2025-01-31 to 2025-02-02',
      'f <factor> 1 NA; 1 levels: "b" 2',
      '`a b` <character> 1 NA; 2 distinct: "NA" 1, " x" 1',
      'ok <logical> 1 NA; 1 TRUE',
      'items <list>',
      'First rows:',
      'NA, 2025-02-02, "b", "NA", TRUE, <integer 2>',
      '-2.5, NA, "b", NA, NA, <NULL>',
      '7, 2025-01-31, NA, " x", FALSE, <character 1>',
    ].join('\n'),
  })
  await r.eval('long <- rep(c("odd", "even"), 1e6)')
  t.regex((await r.inspect('long')).text, /2 distinct in a sample: "\w+" 50%, "\w+" 50%/)
  t.is((await r.eval('identical(seed, .Random.seed)')).value, '[1] TRUE')
  await t.throwsAsync(r.inspect('stop("code")'), { code: 'R_ERROR', message: /not found/ })
})

test('inspect() is short for any value, and forces nothing inside it', async (t) => {
  const { r } = await startOwn(t)
  const values = {
    'as.data.frame(setNames(rep(list(strrep(letters, 500)), 10), strrep(LETTERS[1:10], 500)))': /26 x 10/,
    'lm(mpg ~ wt, mtcars)':
      /Formula: mpg ~ wt\n.*observations 32, r.squared 0.7528.*37.285 +-5.344\nParts: coefficients/s,
    'do.call(glm, list(am ~ wt, "binomial", mtcars))': /binomial, logit link.*AIC 23.17.*<data.frame 32 x 11>/s,
    't.test(1:9)': /statistic: numeric 1: t = 5.477/,
    'as.list(1:1e5)': /\[\[30]]: integer 1: 30\n... and 99970 more/,
    'Reduce(function(inner, n) list(inner), 1:1000, 1)': /^x: list 1(\n +\[\[1]]: list 1|\n\[\[1]]: list 1){3}$/,
    'local({ delayedAssign("lazy", stop("forced")); environment() })': /lazy: not evaluated/,
    'setClass("P", representation(at = "numeric"))(at = 2)': /at: numeric 1: 2/,
    'alist(a = , b = 1)': /a: name/,
    lm: /From the package stats\nfunction \(formula.*\.\.\.$/s,
    'mtcars[0, ]': /mpg <numeric>\n/,
    'setNames(cars, c(NA, ""))': /NA <numeric> 4 to 25\n`` <numeric>/,
    'data.frame()': /^x: data.frame 0 x 0$/,
    'c(NA_real_, NaN)[rep(1:2, 9)]': /18 NA/,
    'matrix(1:20, 4, dimnames = list(NULL, letters[1:5]))': /matrix 4 x 5\n1 to 20\n.*a, b, c, d, e/s,
    'rawToChar(as.raw(255))': /character 1/,
    'as.POSIXlt("2025-01-02 03:04", "UTC")': /2025-01-02 03:04/,
    'y ~ x': /y ~ x/,
    NULL: /^x: NULL/,
  }
  for (const [code, expected] of Object.entries(values)) {
    await r.eval(`x <- ${code}`)
    const { text } = await r.inspect('x')
    t.regex(text, expected, code)
    t.true(text.length < 2000, code)
  }
})

test("inspect() prints only a model, and survives a model's endless or failing print()", async (t) => {
  const { r } = await startOwn(t)
  await r.eval(`printed <- 0; print.app <- function(x) printed <<- 1; app <- structure(list(port = 1), class = "app")
    predict.fit <- function(...) 1; print.fit <- function(x) x$show(); fit <- function(show) structure(list(show = show), class = "fit")
    endless <- fit(function() repeat cat("line\\n")); failing <- fit(function() { warning("w"); stop("broken") })
    wordy <- fit(function() { message("by message"); warning("w"); writeLines(rep("line", 1e4)) })`)
  t.is((await r.inspect('app')).text, 'app: app\nport: numeric 1: 1')
  t.regex((await r.inspect('endless')).text, /could not be described: reached elapsed time limit\nParts: show$/)
  t.regex((await r.inspect('failing')).text, /could not be described: broken/)
  t.regex((await r.inspect('wordy')).text, /^wordy: fit\nby message\n(line\n){1,300}\.\.\.\nParts: show$/)
  t.like(await r.eval('c(printed, sink.number(), getOption("max.print"))'), {
    value: '[1]     0     0 99999',
    stderr: '',
  })
  t.deepEqual((await r.objects()).find(({ name }) => name === 'wordy').shape, [])
})

forBothWays('objects() has column names and single values', async (t, r) => {
  await r.eval(
    'd <- cars; day <- as.Date("2025-01-02"); odd <- structure(1, class = "odd"); s <- "a\\nb"; format.odd <- function(...) stop()',
  )
  t.deepEqual(
    (await r.objects()).map(({ columns, value }) => columns ?? value),
    [['speed', 'dist'], '2025-01-02', undefined, undefined, '"a\\nb"'],
  )
})

forBothWays('help() finds a topic, an index or matches', async (t, r) => {
  for (const [query, kind, expected] of [
    ['sd', 'topic', /^sd {stats}\nStandard Deviation\nDescription:/],
    ['?mean()', 'topic', /Arithmetic Mean/],
    ['`[[`', 'topic', /^Extract {base}/],
    ['tools::file_ext', 'topic', /{tools}/],
    ['bs', 'topic', /{splines}/],
    ['splines', 'package', /^splines [\d.]+: .*\nbs: B-Spline/s],
    ['package:grid', 'package', /^grid /],
    ['fit linear models', 'search', /stats::lm: Fitting Linear Models/],
    ['??spline', 'search', /pages match/],
    ['absent::x', 'none', /not installed/],
    ['zzz"); quit(); ("', 'none', /No installed help/],
    ['', 'none', /No installed help/],
  ]) {
    const help = await r.help(query)
    t.is(help.kind, kind, query)
    t.regex(help.text, expected)
  }
  t.is((await r.eval('isNamespaceLoaded("splines")')).value, '[1] FALSE')
  await t.throwsAsync(r.help(1), { code: 'INVALID_PARAMS' })
})

forBothWays('complete() works at any place in the code', async (t, r) => {
  await r.eval('my_data <- cars; my_fun <- function(alpha) 1')
  t.deepEqual(await r.complete('"😀"; my_ + 1', 9), {
    token: 'my_',
    candidates: ['my_data', 'my_fun'],
    functions: ['my_fun'],
  })
  t.like(await r.complete('x <- 1\nmy_data$sp'), { candidates: ['my_data$speed'] })
  t.like(await r.complete('my_fun(alp'), { candidates: ['alpha='] })
  t.like(await r.complete('library(spli'), { token: 'spli', candidates: ['splines'] })
  t.like(await r.complete('stats::rno'), { functions: ['stats::rnorm'] })
  await r.eval('größe <- 1')
  t.like(await r.complete('1 + grö'), { token: 'grö', candidates: ['größe'] })
  t.like(await r.complete('mtca'), { candidates: ['mtcars'], functions: [] })
  await t.throwsAsync(r.complete('x', 2), { code: 'INVALID_PARAMS', message: /cursor/ })
})

forBothWays('while R is at the debugger, they see its frame', async (t, r) => {
  const seen = []
  const onInput = async () => {
    seen.push((await r.objects())[0].name, (await r.inspect('inside')).shape, (await r.complete('inside$')).candidates)
    return 'c'
  }
  t.is((await r.eval('(function() { inside <- cars; browser(); "after" })()', { onInput })).value, '[1] "after"')
  t.deepEqual(seen, ['inside', [50, 2], ['inside$speed', 'inside$dist']])
})

for (const recover of [false, true])
  test(`a look at a prompt tells of R's death, ${recover ? 'with' : 'without'} recovery`, async (t) => {
    const { r } = await startOwn(t, { recover })
    let looking
    const onInput = async () => {
      // R is stopped first, so that it can't answer before it dies.
      await freeze(r.pid)
      looking = r.objects().catch((error) => error)
      process.kill(r.pid, 'SIGKILL')
      return new Promise(() => {})
    }
    const death = { code: 'R_EXITED', rolledBack: recover }
    t.like(await t.throwsAsync(r.eval('readline()', { onInput })), death)
    t.like(await looking, death)
    if (recover) t.is((await r.eval('1')).value, '[1] 1')
  })

test('arf ipc has them too, and they need no allowlist', async (t) => {
  const { scratch } = await startHeadless(t)
  const ipc = async (...args) => (await scratch.arf(['ipc', ...args])).json
  t.like(await ipc('eval', '--visible', '--changes', 'n <- 1'), { changes: { variables: [{ name: 'n' }] } })
  t.deepEqual(await ipc('objects'), { objects: [{ name: 'n', class: ['numeric'], shape: [1], value: '1' }] })
  t.like(await ipc('inspect', 'cars'), { shape: [50, 2], error: null })
  t.like(await ipc('help', 'stats::sd'), { kind: 'topic' })
  t.like(await ipc('complete', 'cars$s'), { candidates: ['cars$speed'] })
})

// Compiling one of them would cost a request 10 to 100 ms, and load 16 MB of R's compiler.
test("R never compiles the worker's own functions", async (t) => {
  const { r } = await startOwn(t)
  for (let round = 0; round < 3; round++) {
    await t.throwsAsync(r.eval('x <- mtcars; stop("no")', { changes: true }))
    await r.inspect('x')
    await r.help('lm')
  }
  const compiled = `local({
    helpers <- Filter(is.function, as.list(environment(utils::View)))
    is_compiled <- function(f) !is.primitive(f) && identical(environment(f), environment(utils::View)) && typeof(.Internal(bodyCode(f))) == "bytecode"
    list(any = length(helpers) > 100, compiled = I(names(Filter(is_compiled, helpers))))
  })`
  t.deepEqual(await r.value(compiled, { as: 'plain' }), { any: true, compiled: [] })
})
