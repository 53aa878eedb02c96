import { startUnrestricted } from '../helpers/headless.js'
import { test } from '../helpers/test.js'

const failed = (error, rest) => ({ stdout: '', stderr: '', value: null, error, ...rest })

test('the first error stops the rest, and is reported once', async (t) => {
  const r = await startUnrestricted(t)
  t.deepEqual(await r.evaluate('missing_object'), failed("object 'missing_object' not found"))
  t.deepEqual(await r.evaluate('cat("one\\n")\nstop("enough")\ncat("two\\n")'), failed('enough', { stdout: 'one\n' }))
  t.deepEqual(await r.evaluate('list()[[3]]'), failed('subscript out of bounds'))
  t.deepEqual(await r.evaluate('stop("")'), failed(''))
})

test('a syntax error anywhere stops all of the code', async (t) => {
  const r = await startUnrestricted(t)
  for (const [tail, complaint] of [
    ['1 2', /unexpected numeric constant/],
    ['"\\q"', /unrecognized escape/],
    ['"\0"', /nul/],
  ]) {
    t.regex((await r.evaluate(`ran <- TRUE\n${tail}`, { visible: true })).error, complaint)
    t.like((await r.rpc('evaluate', { code: `ran <- TRUE\n${tail}` })).error, { code: -32005 })
  }
  for (const code of ['ran <- TRUE; f(', 'ran <- "open', 'ran <- 1 +', 'ran <- r"(raw']) {
    t.like((await r.rpc('evaluate', { code })).error, { code: -32004 }, code)
    t.like((await r.rpc('user_input', { code })).error, { code: -32004 }, code)
  }
  t.is(await r.value('exists("ran")'), '[1] FALSE')
})

test('warnings arrive with the request that raised them', async (t) => {
  const r = await startUnrestricted(t)
  t.like(await r.evaluate('warning("careful"); 7'), { stderr: 'Warning message:\ncareful \n', value: '[1] 7' })
  t.deepEqual(
    await r.evaluate('{ warning("first"); stop("then") }'),
    failed('then', { stderr: 'Warning message:\nfirst \n' }),
  )
  t.regex((await r.evaluate('1.5L')).stderr, /decimal/)
  t.like(await r.evaluate('8'), { stderr: '', value: '[1] 8' })
})

test('an error object that is not raised as an error does not fail the request', async (t) => {
  const r = await startUnrestricted(t)
  const { stderr, ...rest } = await r.evaluate(
    'warning(simpleError("mild")); signalCondition(simpleError("quiet")); "fine"',
  )
  t.regex(stderr, /mild/)
  t.deepEqual(rest, { stdout: '', value: '[1] "fine"', error: null })
  t.is((await r.evaluate('{ warning(simpleError("mild")); stop(simpleCondition("real")) }')).error, 'real')
})

test('try() prints its error, in order', async (t) => {
  const r = await startUnrestricted(t)
  const result = await r.evaluate('{ try(stop("caught", call. = FALSE)); message("next"); stop("fatal") }')
  t.deepEqual(result, failed('fatal', { stderr: 'Error : caught\nnext\n' }))
})

test('errors that skip every handler are still reported once', async (t) => {
  const r = await startUnrestricted(t)
  for (const attempt of [1, 2])
    t.deepEqual(await r.evaluate('stop(simpleCondition("odd: one"))'), failed('odd: one'), `attempt ${attempt}`)
  t.deepEqual(await r.evaluate('stop(simpleCondition("odd", quote(f(a:b))))'), failed('odd'))
  t.is(
    (await r.evaluate('withRestarts(stop("old"), tryRestart = function() 1); stop(simpleCondition("new"))')).error,
    'new',
  )
  t.deepEqual(
    await r.evaluate('{ try(stop("caught"), silent = TRUE); invokeRestart("abort") }'),
    failed('the evaluation was aborted'),
  )
})

test('runaway recursion is an error, and leaves R its whole stack', async (t) => {
  const r = await startUnrestricted(t)
  for (const limit of [5000, 500_000]) {
    const { error, stderr } = await r.evaluate(
      `options(expressions = ${limit}); down <- function(n) down(n + 1); down(0)`,
    )
    t.regex(error, /stack|nested too deeply/)
    t.is(stderr, '')
  }
  t.is(await r.value('up <- function(n) if (n == 0) "top" else up(n - 1); up(500)'), '[1] "top"')
})

test('an error in a print method is an ordinary error', async (t) => {
  const r = await startUnrestricted(t)
  t.deepEqual(
    await r.evaluate('print.odd <- function(x, ...) { cat("half"); stop("unprintable") }; structure(1, class = "odd")'),
    failed('unprintable'),
  )
})

test('a traceback has only the frames of the code', async (t) => {
  const r = await startUnrestricted(t)
  await r.evaluate('outer <- function() stop("deep"); outer()')
  t.is(await r.text('unlist(.traceback())'), 'stop("deep") outer()')
})

test('global handlers work, and removing them all is harmless', async (t) => {
  const r = await startUnrestricted(t)
  await r.evaluate('globalCallingHandlers(message = function(m) cat("heard\\n"))')
  t.like(await r.evaluate('message("hello")'), { stdout: 'heard\n', stderr: 'hello\n' })
  t.deepEqual(await r.evaluate('globalCallingHandlers(NULL); stop("bare")'), failed('bare'))
  t.is((await r.evaluate('stop(strrep("long ", 500))')).error, 'long '.repeat(500))
})

test("an error in a finalizer is output, not the request's failure", async (t) => {
  const r = await startUnrestricted(t)
  const { stderr, error, value } = await r.evaluate('{ reg.finalizer(new.env(), function(e) stop("late")); gc(); 1 }')
  t.deepEqual([error, value], [null, '[1] 1'])
  t.regex(stderr, /late/)
})
