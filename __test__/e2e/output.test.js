import { startUnrestricted } from '../helpers/headless.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

/** R code that has Node run a script, with no shell in between. */
const runNode = (r, script) => `system2(${JSON.stringify(process.execPath)}, "${r.scratch.write('child.cjs', script)}")`

test("children's output is captured, in order with R's", async (t) => {
  const r = await startUnrestricted(t)
  const result = await r.evaluate(
    `for (i in 1:20) { cat(i, ""); ${runNode(r, 'process.stdout.write("out"); process.stderr.write("err")')}; message("!") }`,
  )
  t.is(result.stdout, Array.from({ length: 20 }, (_, index) => `${index + 1} out`).join(''))
  t.is(result.stderr, 'err!\n'.repeat(20))
})

test('a child can write more than a pipe holds', async (t) => {
  const r = await startUnrestricted(t)
  t.is((await r.evaluate(runNode(r, 'process.stdout.write("x".repeat(3e6))'))).stdout, 'x'.repeat(3e6))
})

test('what C code writes is captured', async (t) => {
  const r = await startUnrestricted(t)
  await r.loadNative()
  t.like(await r.evaluate('cat("<"); invisible(.Call("write_directly")); cat(">")'), {
    stdout: '<from C>',
    stderr: 'C error',
  })
  t.is((await r.evaluate('invisible(.Call("take_turns"))')).stdout, 'RC'.repeat(20_000))
})

// On Linux, an R that has printed much learns in another way of what C code and children have written.
test('output stays in order after a flood, and in a checkpoint from after it', async (t) => {
  const r = await startUnrestricted(t)
  const checkOrder = async () => {
    // A checkpoint that is an image, as under qemu or on macOS, loses the compiled code.
    if ((await r.text('is.loaded("take_turns")')) === 'FALSE') await r.loadNative()
    const { stdout } = await r.evaluate(`cat(rep("", 120000), sep = "."); invisible(.Call("take_turns"))
      for (i in 1:5) { cat(1:100 * 0, sep = ""); system("printf child") }`)
    t.true(stdout === '.'.repeat(119_999) + 'RC'.repeat(20_000) + `${'0'.repeat(100)}child`.repeat(5))
  }
  await checkOrder()
  const { result } = await r.rpc('evaluate', { code: 'stop("go back")', atomic: true })
  t.is(result.workspace, 'rolledBack')
  await checkOrder()
})

test('forked workers print and return', async (t) => {
  const r = await startUnrestricted(t)
  const { stdout, value } = await r.evaluate(
    'unlist(parallel::mclapply(1:2, function(n) { cat(paste0("fork", n, ";")); n^2 }, mc.cores = 2))',
  )
  t.deepEqual(stdout.split(';').sort(), ['', 'fork1', 'fork2'])
  t.is(value, '[1] 1 4')
  t.is(
    await r.text('class(suppressWarnings(parallel::mclapply(1:2, function(n) readline(), mc.cores = 2))[[1]])'),
    'try-error',
  )
})

test('text arrives without a final newline, with bad bytes, and without escapes', async (t) => {
  const r = await startUnrestricted(t)
  t.is(await r.text('"unfinished"'), 'unfinished')
  t.is(await r.text('rawToChar(as.raw(c(0x78, 0xfe, 0x79)))'), 'x\uFFFDy')
  t.is(await r.text('"\\033[1", ";31mbold\\033[0m\\r", sep = ""'), 'bold\r')
  t.is(await r.text('strrep("語", 1e5)'), '語'.repeat(1e5))
})

test('a flood of messages arrives whole', async (t) => {
  const r = await startUnrestricted(t)
  const { stderr, value } = await r.evaluate('for (n in 1:20000) message(n); "finished"')
  t.true(stderr === Array.from({ length: 20_000 }, (_, index) => `${index + 1}\n`).join(''))
  t.is(value, '[1] "finished"')
})

test('output past the limit is an error with its head, tail and size', async (t) => {
  const r = await startUnrestricted(t, ['--max-output-bytes', '100000'])
  const { error } = await r.rpc('evaluate', { code: 'cat("first", strrep("x", 2e5), "last"); done <- TRUE' })
  t.like(error, { code: -32012, data: { size: 200_011, limit: 100_000 } })
  t.regex(error.data.head, /^first x+$/)
  t.regex(error.data.tail, /^x+ last$/)
  t.is(await r.value('strrep("x", 2e5); done'), '[1] TRUE')
})

test('only visible requests show in the session', async (t) => {
  const r = await startUnrestricted(t)
  await r.evaluate('cat("silent\\n")')
  t.like(await r.evaluate('cat("shown\\n"); 1', { visible: true }), { stdout: 'shown\n', value: '[1] 1' })
  t.deepEqual(await r.result('user_input', { code: '2; 3' }), { accepted: true })
  t.deepEqual(await r.result('user_input', { code: 'stop("typed")' }), { accepted: false })
  t.deepEqual(await r.result('user_input', { code: '1 2' }), { accepted: false })
  await waitFor(() => r.child.err.includes('unexpected') && r.child.out.includes('3\n'))
  t.is(r.child.out.slice(r.child.out.indexOf('\n') + 1), 'shown\n[1] 2\n[1] 3\n')
  t.regex(r.child.err, /^Error: typed\nError: /)
})
