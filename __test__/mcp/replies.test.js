import { readFileSync } from 'node:fs'

import { runToEnd, runUntilOutput, startMcp, WAIT_FOR_GO } from '../helpers/mcp.js'
import { test } from '../helpers/test.js'

const sizeOf = ({ data }) => [16, 20].map((at) => Buffer.from(data, 'base64').readUInt32BE(at))

test('the instructions give the version, the folder, the bounds and the way to undo', async (t) => {
  const { client, run, scratch } = await startMcp(t)
  const version = (await run('cat(format(getRversion()))')).output
  for (const fact of [`R ${version}`, scratch.cwd, 'r_undo', 'sandbox'])
    t.true(client.getInstructions().includes(fact), fact)
})

test("an error says where it was, with the user's own calls", async (t) => {
  const { run } = await startMcp(t)
  const { text } = await run('fit <- function(d) summary(d$x[[9]])\nfit(list(x = 1))\nnever <- 1')
  t.regex(text, /^Error in .*: subscript out of bounds\nCalls: fit\(list\(x = 1\)\) > summary\(d\$x\[\[9]]\)\n/)
  t.true(text.endsWith('\n[made fit: function]\n[error: line 2 failed, and later lines did not run]'))
  t.regex((await run('1\n2 2')).text, /\[error: line 2 can't be parsed, so none of the code ran]$/)
  t.regex((await run('log(-1:1 +\n"a"); 2')).text, /\[error: lines 1 to 2 failed, and the code after it did not run]$/)
})

test('a reply ends with what changed, and hints once at a device or a sink that was left open', async (t) => {
  const { run } = await startMcp(t)
  await run('d <- mtcars; gone <- 1')
  t.is(
    (await run('d <- d[1:12, ]; `a]b` <- list(); rm(gone); library(tools); saveRDS(d, "d.rds")')).text,
    '[made "a]b": list 0; changed d: data.frame 32 x 11 → 12 x 11; removed gone; attached tools; files made: d.rds]',
  )
  t.regex(
    (await run('pdf("mine.pdf"); sink("log")')).text,
    /Plots now go to mine.pdf.*\n\[Printed text now goes to log/,
  )
  t.notRegex((await run('plot(1)')).text, /now go/)
})

test('tables get 120 columns, unless the code chooses a width', async (t) => {
  const { run } = await startMcp(t)
  t.is((await run('getOption("width")')).text, '[1] 120')
  await run('options(width = 80)')
  t.is((await run('getOption("width")')).text, '[1] 80')
})

test('r_eval takes the size of plots, and how long to wait', async (t) => {
  const { call, run, scratch } = await startMcp(t)
  t.deepEqual((await call('r_eval', { code: 'plot(1)', width: 300, height: 120 })).images.map(sizeOf), [[300, 120]])
  t.deepEqual((await run('plot(1); abline(h = 1); title("one")')).images.map(sizeOf), [[840, 840]])
  t.is((await call('r_eval', { code: WAIT_FOR_GO, wait_ms: 0 })).status, 'running')
  scratch.write('work/go', '')
  t.is((await run('')).status, 'done')
})

test('an image that the code saves or shows comes back', async (t) => {
  const { run, scratch } = await startMcp(t)
  const saved = await run('png("a%d.png", 200, 300); plot(1); plot(2); invisible(dev.off())')
  t.deepEqual(
    saved.images.map(({ data }) => data),
    [1, 2].map((page) => readFileSync(scratch.path(`work/a${page}.png`), 'base64')),
  )
  t.like(await run('jpeg(tempfile()); plot(1); dev.off()'), { images: [{ mimeType: 'image/jpeg' }] })
  t.like(await run('browseURL("a1.png")'), { images: [{ data: saved.images[0].data }] })
  t.deepEqual((await run('png("a1.png"); dev.off()')).images, [])
})

test('at the debugger the tools see its frame, and waiting does not step', async (t) => {
  const { run, call } = await startMcp(t)
  await run('outer <- 1; f <- function(d) tryCatch({ k <- 3; browser(); k <- 4; k }, error = identity)')
  t.regex((await runUntilOutput(run, 'f(cars)')).text, /R is in the debugger/)
  await run('"last"')
  t.is(
    (await call('r_objects')).text,
    '[R is in the debugger. These are the variables of f(cars)]\nd: promise\nk: numeric = 3',
  )
  t.regex((await call('r_inspect', { name: 'd' })).text, /not been evaluated yet/)
  await run('nrow(d); "last"')
  t.regex((await call('r_inspect', { name: 'd' })).text, /^d: data.frame 50 x 2\n/)
  t.like(await call('r_inspect', { name: 'absent' }), { isError: true, text: "R_ERROR: object 'absent' not found" })
  t.like(await call('r_help', { query: 'sd' }), { kind: 'topic' })
  t.regex((await call('r_undo')).text, /at a prompt. Answer it/)
  for (let count = 0; count < 3; count++) t.is((await run('')).status, 'prompt')
  t.is((await run('c(.Last.value, k)')).text, '[1] "last" "3"   \nBrowse[1]> \n[prompt]')
  t.is((await runToEnd(run, 'c')).output, '[1] 4\n')
})
