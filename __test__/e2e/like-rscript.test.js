import { spawn } from 'node:child_process'
import { once } from 'node:events'

import { rHomeArgs } from '../helpers/headless.js'
import { assertLikeRscript, startRunners } from '../helpers/rscript.js'
import { arfBin, Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

const latin1 = (code) => Buffer.from(code, 'latin1')
const EVERY_WAY = ['session', 'file', 'expression', 'pipe']

test('quit() ends a script from anywhere, and runs no on.exit() or finally', async (t) => {
  const runners = await startRunners(t)
  runners.scratch.write('work/inner.R', 'g <- function() { on.exit(cat("g")); base::q("no", 6) }\ng()\ncat("inner")')
  await assertLikeRscript(t, runners, [
    [5, 'f <- \\() { on.exit(quit(status = 0)); quit(status = 5) }; f()'],
    [0, 'options(error = NULL); quit(status = 0)'],
    [6, 'tryCatch(source("inner.R"), condition = \\(c) cat("caught"), finally = cat("finally")); cat("outer")'],
    [
      3,
      `"[.odd" <- \\(x, i) local({ on.exit(cat("local")); withRestarts(quit(status = 3), abort = \\() cat("abort")) })
       f <- \\() { on.exit(cat("f")); eval(quote(eval(quote(structure(1, class = "odd")[1])))) }; f()`,
    ],
    [4, 'f <- \\() { on.exit(quit(status = 4)); on.exit(cat("later"), add = TRUE); warning("kept") }; f()'],
    [2, 'f <- \\() { on.exit(if (!interactive()) quit(status = 2)); stop("unwinding", call. = FALSE) }; f()'],
    [7, 'options(error = \\() { message("handler"); if (!interactive()) quit(status = 7) }); f <- \\() stop("x"); f()'],
    [8, 'globalCallingHandlers(warning = \\(w) quit(status = 8)); warning("w"); cat("after")'],
    [9, 'invisible(addTaskCallback(\\(...) quit(status = 9))); cat("after")'],
    [0, 'quit(status = NA)'],
    [1, 'quit(1)'],
    [0, 'x <- 1; quit("yes")'],
  ])
  runners.scratch.write('work/.RData', '')
  await runners.session('saved <- 2; quit("yes")')
  t.is((await runners.rscript('load(".RData"); cat(saved)')).stdout, '2')
})

test('an error halts a script, unless the script has a handler for it', async (t) => {
  await assertLikeRscript(t, await startRunners(t), [
    [1, 'options(error = NULL); globalCallingHandlers(NULL); stop("x")\ncat("after")'],
    [1, 'invokeRestart("abort")\ncat("after")'],
    [1, 'options(warn = 2); as.integer("a")\ncat("after")'],
    [0, 'options(error = quote(message("noted")))\nstop("x"); cat("same line")\ncat("next line")'],
    [1, 'options(error = quote(options(error = NULL)))\nstop("x")\ncat("after")'],
    [0, 'warning("a"); message("b"); f <- \\() { warning("c"); warning("d"); message("e") }; f(); names(warnings())'],
  ])
})

test("a script's .Last and exit finalizers run at its end, once", async (t) => {
  const runners = await startRunners(t)
  const both = `.Last <- \\() cat("last", interactive(), "")
    for (name in c("a", "b")) local({ word <- name; reg.finalizer(globalenv(), \\(e) cat(word, interactive(), ""), TRUE) })\n`
  await assertLikeRscript(t, runners, [
    [0, both],
    [3, `${both}quit(status = 3)`],
    [0, `${both}quit(runLast = FALSE)`],
    [1, `${both}stop("x")`],
    [1, `${both}.Last <- \\() stop("x")`],
    [4, `${both}.Last <- \\() quit(status = 4, runLast = FALSE)`],
    [5, 'e <- new.env(); reg.finalizer(e, \\(e) quit(status = 5), TRUE)'],
    [0, 'e <- new.env(); reg.finalizer(e, \\(e) cat("gone "), TRUE); rm(e); invisible(gc()); cat("end")'],
    [0, 'cat(exists(".Last"))'],
  ])
  const failing = await runners.session(`${both}reg.finalizer(globalenv(), \\(e) stop("broken"), TRUE)`)
  t.like(failing, { code: 0, stdout: 'NULL\nlast FALSE b FALSE a FALSE ' })
  t.regex(failing.stderr, /broken/)

  await runners.server.value('.Last <- function() cat("the session has ended")')
  t.like(await runners.session(both), { stdout: 'last FALSE b FALSE a FALSE ' })
  t.like(await runners.session('cat(deparse(body(.Last)))'), { stdout: 'cat("the session has ended")' })
})

test('code has no source references, unless the script asks for them', async (t) => {
  const runners = await startRunners(t)
  const define = 'f <- function(x) {\n  x  +  1 # One more\n}\n'
  runners.scratch.write('work/define.R', define)
  const show = 'f\nidentical(body(f), call("{", quote(x + 1))); sum(as.integer(serialize(f, NULL)))\n'
  await assertLikeRscript(t, runners, [[0, `identical(quote({1}), call("{", 1))\n${define}${show}`]], EVERY_WAY)
  await assertLikeRscript(t, runners, [
    [0, `source("define.R")\n${show}attributes(parse(text = "{1}")); (\\() attributes(sys.call()))()`],
    [0, `options(keep.source = TRUE)\n${define}f`],
  ])
})

test('options(echo = TRUE) echoes, and browser() goes on', async (t) => {
  const runners = await startRunners(t)
  const echoed = `1; options(echo = TRUE); 2\n\n# Note\nx <- c(1,\n\n  2); x\nsink("log")\n3\nsink()
    options(echo = FALSE)\n4\noptions(echo = TRUE, prompt = "R> ")\n5\n# End`
  await assertLikeRscript(t, runners, [[0, echoed]], EVERY_WAY)
  await assertLikeRscript(t, runners, [[0, 'browser(); cat("after")']], EVERY_WAY)
  for (const way of ['session', 'file'])
    t.like(await runners[way]('f <- \\() { browser(); cat("in ") }\nf()\ncat("after")\nquit(status = 3)'), {
      code: 3,
      stdout: 'Called from: f()\nin after',
    })
})

test('R gets the bytes of a script that is not UTF-8', async (t) => {
  const runners = await startRunners(t)
  const ways = ['session', 'file', 'pipe']
  await assertLikeRscript(t, runners, [[0, latin1('# Zürich\r\nf <- \\() {\r\n  1 # é\r\n}\r\nf()')]], ways)
  await assertLikeRscript(t, runners, [[0, 'x <- "é"; invisible(Sys.setlocale("LC_CTYPE", "C"))\nEncoding(c(x, "é"))']])
  t.regex((await runners.session(latin1('# é\nf <- \\() {\n  stop("x") # é\n}\nf()'))).stderr, /^main.R:3: Error in f/)
  for (const way of ways) {
    const inString = await runners[way](latin1('1\nx <- "Zürich"\n'))
    t.is(inString.code, 1)
    t.regex(inString.stderr, /invalid multibyte character/)
    t.regex((await runners[way](Buffer.from('\uFEFF1\n', 'utf16le'))).stderr, /NUL byte at line 1/)
  }
  t.like((await runners.server.rpc('run', { code: '1 + 1', base64: true, path: 'a.R' })).error, { code: -32602 })
})

test('piped lines answer the prompts of the code before them, until the pipe closes', async (t) => {
  const runners = await startRunners(t)
  const code = 'x <- scan(quiet = TRUE)\n1 2\n\nx; readLines(stdin())\nrest\n'
  await assertLikeRscript(t, runners, [[0, code]], ['pipe'])
  // This line is longer than both R's buffer and a pipe's.
  t.like(await runners.pipe(`f <- \\() {\n"${'é'.repeat(50_000)}"\n}\nnchar(f())`), { stdout: '[1] 50000\n' })
})

test('SIGTERM fails a piped script that is waiting for its next line', async (t) => {
  const child = spawn(process.execPath, [arfBin, ...rHomeArgs], { env: new Scratch(t).env })
  t.teardown(() => child.kill('SIGKILL'))
  child.stdin.write('cat("begun")\n')
  await once(child.stdout, 'data')
  child.kill('SIGTERM')
  t.deepEqual(await once(child, 'exit'), [143, null])
})

test('a fork goes on with the top-level expressions that follow', async (t) => {
  const runners = await startRunners(t)
  const fork = (child) => `p <- parallel:::mcfork()
    is_child <- inherits(p, "masterProcess")
    if (is_child) ${child}
    if (is_child) parallel:::mcexit(0L, "sent")
    sent <- parallel:::readChild(p); if (is.raw(sent)) unserialize(sent)`
  await assertLikeRscript(t, runners, [[0, fork('"child"')]], EVERY_WAY)
  t.like(await runners.server.evaluate(fork('"child"')), { stdout: '[1] "child"\n', value: '[1] "sent"' })
  t.like(await runners.server.evaluate(fork('stop("x")')), { stderr: 'Error: x\n', value: null, error: null })
  await assertLikeRscript(t, runners, [[0, fork('quit(status = 3)')]])
})
