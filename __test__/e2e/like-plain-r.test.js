import { readFileSync } from 'node:fs'

import { DataFrame } from 'arf'

import { rHomeArgs, startUnrestricted } from '../helpers/headless.js'
import { Scratch } from '../helpers/scratch.js'
import { forBothWays, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

test('in the C locale, code keeps its bytes', async (t) => {
  const { r, scratch } = await startOwn(t)
  const { r: c } = await startOwn(t, { env: { ...scratch.env, LC_ALL: 'C' } })
  t.is((await c.eval('charToRaw("Zü")')).value, '[1] 5a c3 bc')
  t.is((await c.eval('f <- function() "日本"; cat(f())')).stdout, '日本')
  t.deepEqual((await c.eval('warning("Zü")')).warnings, ['Zü'])
  await t.throwsAsync(c.eval('stop("Zü")'), { message: 'Zü' })
  await c.set('ü', 1)
  await c.eval('`ö` <- `ü` + 1')
  t.deepEqual([await c.get('ö', { unbox: true }), (await c.objects()).at(-1).name], [2, 'ü'])
  await c.set('d', DataFrame.from({ größe: ['Zürich', 'Bern'] }))
  t.is((await c.eval('c(sum(d$`größe` == "Zürich"), dim(d))')).value, '[1] 1 2 1')
  t.deepEqual((await c.get('d')).rows[0], { größe: 'Zürich' })
  t.is((await r.eval('c(nchar("Zü"), Encoding("Zü"))')).value, '[1] "2"     "UTF-8"')
})

test('text that is printed while an error unwinds is kept', async (t) => {
  const r = await startUnrestricted(t)
  for (const text of ['Removed: ', 'In addition: ']) {
    const code = `f <- function() { on.exit(cat("${text}", file = stderr())); stop("x") }; f()`
    t.like(await r.evaluate(code), { stderr: text, error: 'x' })
  }
  t.like(await r.evaluate('options(error = quote(cat("Saved: ", file = stderr()))); stop("x")'), { stderr: 'Saved: ' })
  const hidden =
    'options(error = NULL, show.error.messages = FALSE); f <- function() { on.exit(cat("\\n")); stop("x") }; f()'
  t.like(await r.evaluate(hidden), { stdout: '\n', stderr: '', error: 'x' })
})

test('an abort is not taken for an error that was caught', async (t) => {
  const r = await startUnrestricted(t)
  const aborted = 'the evaluation was aborted'
  t.like(await r.evaluate('{ try(stop("caught")); invokeRestart("abort") }'), {
    error: aborted,
    stderr: 'Error in try(stop("caught")) : caught\n',
  })
  t.like(await r.evaluate('options(show.error.messages = FALSE); invokeRestart("abort")'), { error: aborted })
})

test('a carriage return ends a line, unless they are all inside strings', async (t) => {
  const scratch = new Scratch(t)
  const file = scratch.write('old.R', `# it's a comment\rx <- "a\rb"\rcat(x)\r`)
  t.like(await scratch.arf([...rHomeArgs, '-f', file]), { code: 0, stdout: 'a\nb' })

  const r = await startUnrestricted(t)
  t.is(await r.value('# comment\r1 + 1'), '[1] 2')
  for (const literal of ['"a\rb"', "'a\rb'", 'r"-(a\rb)-"', 'sub("\\\\\\\\|\\"", "", "a\rb")'])
    t.is(await r.value(`${literal} # it's data`), '[1] "a\\rb"', literal)
})

test('a syntax error is printed once, whichever way the parser reports it', async (t) => {
  const scratch = new Scratch(t)
  for (const code of ['x <- "\\d"', 'x <- )', 'x |> 1']) {
    const { stderr, code: status } = await scratch.arf([...rHomeArgs, '-e', code])
    t.deepEqual([status, stderr.match(/Error/g).length], [1, 1], code)
  }
})

const RECORD_TASKS = `tasks <- character()
  invisible(addTaskCallback(function(expr, value, ok, visible, tag) {
    tasks <<- c(tasks, paste(tag, deparse(expr)[1], toString(value), ok, visible))
    TRUE
  }, data = "saw"))\n`

forBothWays('task callbacks see each expression, and nothing else', async (t, r) => {
  await r.eval(RECORD_TASKS)
  await r.eval('tasks <- NULL; 1 + 1; x <- 3; x')
  await t.throwsAsync(r.eval('1 +* 1'))
  await t.throwsAsync(r.eval('stop("no")'))
  t.deepEqual(await r.get('tasks'), [
    'saw tasks <- NULL  TRUE FALSE',
    'saw 1 + 1 2 TRUE TRUE',
    'saw x <- 3 3 TRUE FALSE',
    'saw x 3 TRUE TRUE',
  ])
  t.is((await r.eval('removeTaskCallback(1)')).value, '[1] TRUE')
})

test("a profile's task callback sees them too, and the start-up is otherwise R's own", async (t) => {
  const scratch = new Scratch(t)
  scratch.write('home/site.R', 'from_site <- c(Sys.getenv("R_PROFILE"), isNamespaceLoaded("utils"))')
  const env = { ...scratch.env, R_PROFILE: '~/site.R', R_PROFILE_USER: scratch.write('profile.R', RECORD_TASKS) }
  const { r } = await startOwn(t, { env })
  await r.eval('from_site')
  t.deepEqual(await r.get('tasks'), ['saw from_site ~/site.R, FALSE TRUE TRUE'])

  for (const args of [[], ['--vanilla']]) {
    const { r: plain } = await startOwn(t, { args })
    const leftovers = 'c("R_PROFILE" %in% names(Sys.getenv()), length(dir(tempdir())))'
    t.like(await plain.eval(`history(); View(1); ${leftovers}`), { value: '[1] 0 0' })
  }
})

forBothWays("R's history functions work on the session's history", async (t, r, { scratch }) => {
  await r.eval('x <- "é"')
  await r.eval('f <- function() {\n  1\n}')
  t.is((await r.eval('history()')).stdout, 'x <- "é"\nf <- function() {\n  1\n}\n')

  scratch.write('work/old', '\uFEFFy <- 2\r\n\r\nx <- "é"\r\n')
  await r.eval('loadhistory("old"); loadhistory("old"); timestamp("now", "# ", "", quiet = TRUE)')
  await r.eval('Sys.setenv(R_HISTSIZE = 4); savehistory()')
  t.deepEqual(readFileSync(scratch.path('work/.Rhistory'), 'utf8').split('\n').slice(0, 3), [
    'history()',
    'y <- 2',
    '# now',
  ])
  await t.throwsAsync(r.eval('loadhistory("missing")'), { message: /cannot open/ })
})

test('a profile can load a history, and save it at the end', async (t) => {
  const scratch = new Scratch(t)
  const file = scratch.write('kept', 'earlier\n')
  const profile = `utils::loadhistory("${file}"); .Last <- function() utils::savehistory("${file}")\n`
  const { r } = await startOwn(t, { env: { ...scratch.env, R_PROFILE_USER: scratch.write('profile.R', profile) } })
  await r.eval('1 + 1')
  await r.close()
  t.is(readFileSync(file, 'utf8'), 'earlier\n1 + 1\n')
})

test('View() with no display shows the size and the first rows', async (t) => {
  const { r } = await startOwn(t)
  const { stdout, value } = await r.eval('View(mtcars); "went on"')
  t.regex(
    stdout,
    /^Data: mtcars \(32 rows, 11 columns; the first 10 rows\)\n +mpg.*\nMazda RX4 .*\nMerc 280 [^\n]*\n$/s,
  )
  t.is(value, '[1] "went on"')
  for (const [code, start] of [
    ['utils::View(matrix(0, 1, 2000), "Wide")', 'Wide (1 row, 2,000 columns; the first 50 columns)\n'],
    ['View(letters[1:2])', 'Data: letters[1:2] (2 rows, 1 column)\n'],
    ['View(iris[0, ])', 'Data: iris[0, ] (0 rows, 5 columns)\n'],
    // Only a recent R can make tables of these two, but any shows them.
    ['View(dist(1:3), "distances")', 'distances'],
    ['View(structure(1:3, class = "foo"), "foo")', 'foo'],
    ['View(lm(mpg ~ wt, mtcars), "fit")', 'fit\nList of 12\n'],
  ])
    t.is((await r.eval(code)).stdout.slice(0, start.length), start)
})

test('file.show() says what a binary file is', async (t) => {
  const { r } = await startOwn(t)
  await r.eval(`png("a.png"); plot(1); dev.off(); pdf("a.pdf"); plot(1); dev.off(); saveRDS(1, "a.rds")
    z <- gzfile("a.gz"); writeLines("text", z); close(z); file.create("empty")`)
  t.regex(
    (await r.eval('file.show("a.png", "a.pdf", "a.rds", "a.gz", "empty")')).stdout,
    /^a.png is a PNG image of [\d,]+ bytes, not text.\na.pdf is a PDF document .*\na.rds is a binary file .*\ntext\n$/,
  )
})

test('so it does in a script', async (t) => {
  const { stdout } = await new Scratch(t).arf([...rHomeArgs, '-e', 'saveRDS(1, "a.rds"); file.show("a.rds")'])
  t.regex(stdout, /^a.rds is a binary file/)
})
