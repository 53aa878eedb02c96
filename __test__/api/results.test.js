import { ArfError, RError } from 'arf'

import { forBothWays } from '../helpers/sessions.js'

forBothWays('a result has its parts apart, and all of them in order', async (t, r) => {
  const { durationMs, ...result } = await r.eval('cat("a\\n"); 1; message("b"); warning("c"); Sys.sleep(0.02); 2')
  t.deepEqual(result, {
    stdout: 'a\n[1] 1\n',
    stderr: 'b\nWarning message:\nc \n',
    value: '[1] 2',
    warnings: ['c'],
    plots: [],
    outputs: [
      { type: 'stdout', text: 'a\n' },
      { type: 'value', text: '[1] 1\n' },
      { type: 'stderr', text: 'b\nWarning message:\nc \n' },
      { type: 'value', text: '[1] 2\n' },
    ],
    truncated: false,
  })
  t.true(durationMs >= 20)
  t.deepEqual((await r.eval('suppressWarnings(warning("hidden")); options(warn = 1); as.integer("x")')).warnings, [
    'NAs introduced by coercion',
  ])
  t.deepEqual((await r.eval('1')).warnings, [])
})

forBothWays('an R error rejects with its classes, call, traceback and the output so far', async (t, r) => {
  await r.eval(
    'inner <- function(x) stop(errorCondition("bad", class = "mine", call = sys.call())); outer <- function() inner(1)',
  )
  const error = await t.throwsAsync(r.eval('cat("so far"); warning("w"); outer()'), {
    instanceOf: RError,
    code: 'R_ERROR',
    message: 'bad',
  })
  t.like(error, { classes: ['mine', 'error', 'condition'], call: 'inner(1)', stdout: 'so far', warnings: ['w'] })
  t.deepEqual(
    error.traceback.map((call) => call.split('(')[0]),
    ['outer', 'inner', 'stop'],
  )
  t.deepEqual((await t.throwsAsync(r.eval('f <- function() nope; f()'))).traceback, ['f()'])

  const deep = await t.throwsAsync(r.eval('g <- function(n) if (n) g(n - 1) else stop("floor"); g(300)'))
  t.deepEqual(
    [deep.traceback.length, deep.traceback[50], deep.traceback.at(-1)],
    [101, '... 202 more calls ...', 'stop("floor")'],
  )
  await t.throwsAsync(r.eval('1 2'), { instanceOf: RError, code: 'R_ERROR', message: /unexpected/ })
  await t.throwsAsync(r.eval('f('), { instanceOf: ArfError, code: 'INCOMPLETE_INPUT' })
})

forBothWays('calls run in the order in which they were made', async (t, r) => {
  const calls = [
    r.set('x', new Float64Array(500_000)),
    ...[1, 2, 3, 4].map((n) => r.eval(`x <- c(x[x > 0], ${n})`)),
    r.get('x'),
  ]
  t.deepEqual((await Promise.all(calls)).at(-1), Float64Array.of(1, 2, 3, 4))
})

forBothWays(
  'too much output is an error, unless it was streamed',
  async (t, r) => {
    const code = 'cat(strrep("x", 50000))'
    await t.throwsAsync(r.eval(code), { code: 'OUTPUT_TOO_LARGE' })
    await t.throwsAsync(r.eval('stop(errorCondition(strrep("x", 50000)))'), { code: 'OUTPUT_TOO_LARGE' })
    let streamed = ''
    t.like(await r.eval(code, { onOutput: ({ text }) => (streamed += text) }), { stdout: '', truncated: true })
    t.is(streamed.length, 50_000)
  },
  { maxOutputBytes: 10_000 },
)

forBothWays('objects are listed without running anything', async (t, r) => {
  await r.eval(`d <- cars; m <- diag(3); f <- identity; v <- 1:5; .hidden <- 1; gap <- quote(expr = ); e <- new.env()
    delayedAssign("lazy", stop("forced")); delayedAssign("used", 1:2); used; makeActiveBinding("live", function() stop("ran"), globalenv())`)
  t.deepEqual(
    (await r.objects()).map((object) => `${object.name} ${object.class} ${object.shape}`),
    [
      'd data.frame 50,2',
      'e environment ',
      'f function ',
      'gap missing argument ',
      'lazy promise ',
      'live active binding ',
      'm matrix,array 3,3',
      'used integer 2',
      'v integer 5',
    ],
  )
})
