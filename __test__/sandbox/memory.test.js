import { WAIT_FOR_GO } from '../helpers/mcp.js'
import { isLinux, python, startConfined } from '../helpers/sandbox.js'
import { Scratch } from '../helpers/scratch.js'
import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const maxMemory = 256 * 1024 * 1024
// The code is an argument, because R deletes a file of input before a program that it doesn't wait for has opened it.
const hog = (megabytes, wait = 'TRUE') =>
  `system2("/usr/bin/python3", c("-c", shQuote("import time; held = b'x' * (${megabytes} << 20); time.sleep(300)")), wait = ${wait})`

const AT_CAP = { code: 'R_ERROR', message: /\w.*\n.*memory cap of 256 MiB \(--max-memory\)/ }

for (const [kind, codes] of Object.entries({
  'a vector that is too large': ['l <- numeric(1e9)', 'l <- sort(runif(2e7))', 'order(1e9:1)'],
  'many vectors': [1e5, 100].map((length) => `repeat l[[length(l) + 1]] <- runif(${length})`),
  'many small objects': ['l <- as.list(1:1e7)', '(function() repeat l <<- list(l, 1, 2, 3, 4, 5, 6, 7))()'],
})) {
  test(`${kind}: passing the cap is an R error that names it, and rm() makes room again`, async (t) => {
    const { r } = await startOwn(t, { maxMemory })
    await r.eval('kept <- 1')
    for (const code of codes) {
      await t.throwsAsync(r.eval(`l <- list(); ${code}`), AT_CAP)
      t.like(await r.eval('rm(l); kept'), { value: '[1] 1', stderr: '' })
      t.is((await r.eval('length(runif(1.2e7))')).value, '[1] 12000000')
    }
  })
}

test('small objects and a large vector share the cap, however often code reaches it', async (t) => {
  const { r } = await startOwn(t, { maxMemory })
  await r.eval('x <- numeric(1.6e7); l <- NULL')
  for (let round = 0; round < 2; round++)
    await t.throwsAsync(r.eval('repeat l <- list(l, 1, 2, 3, 4, 5, 6, 7)'), AT_CAP)
  t.is((await r.eval('rm(l); length(x)')).value, '[1] 16000000')
})

test('the limits go on following the heaps while other finalizers run', async (t) => {
  const { r } = await startOwn(t, { maxMemory })
  await r.eval('for (i in 1:3) { e <- new.env(); reg.finalizer(e, identity); gc(); e <- NULL; gc() }')
  await t.throwsAsync(r.eval('l <- lapply(1:1.2e6, c); x <- runif(2e7)'), AT_CAP)
})

test('other errors, and a lower limit that the user sets, are not put down to the cap', async (t) => {
  const { r } = await startOwn(t, { maxMemory })
  await t.throwsAsync(r.eval('numeric(1e9)'), AT_CAP)
  await t.throwsAsync(r.eval('stop("out of memory")'), { message: 'out of memory' })
  await t.throwsAsync(r.eval('mem.maxVSize(Inf); gc(); numeric(1e9)'), AT_CAP)
  await t.throwsAsync(r.eval('mem.maxVSize(100); gc(); numeric(1.5e7)'), { message: /^vector memory.*$/ })
})

test('a cap above 4 GiB limits vectors at its own size', async (t) => {
  const { r } = await startOwn(t, { maxMemory: 2 ** 33 })
  t.is((await r.eval('round(mem.maxVSize() / 1024)')).value, '[1] 7')
})

test('a session starts from an image of many small objects, and has its cap', async (t) => {
  const { r, scratch } = await startOwn(t)
  await r.eval('l <- as.list(1:1.9e6)')
  await r.save(scratch.path('image'))
  const { r: restored } = await startOwn(t, { maxMemory, restore: scratch.path('image') })
  t.is((await restored.eval('length(l)')).value, '[1] 1900000')
  await t.throwsAsync(restored.eval('runif(2e7)'), AT_CAP)
})

// Elsewhere the cap covers only R's own objects, and there are no forks.
if (isLinux) {
  test('the cap holds after an undo, after a recovery and in a fork', async (t) => {
    const { r } = await startOwn(t, { maxMemory, recover: true })
    // The second vector fits only if the limits have missed the growth of the small objects.
    const assertCapped = async (session) => {
      await t.throwsAsync(session.eval('l <- lapply(1:1.2e6, c); x <- runif(2e7)'), AT_CAP)
      t.is((await session.eval('n <- length(l); rm(l); n')).value, '[1] 1200000')
    }
    const fork = await r.fork()
    t.teardown(() => fork.close())
    await assertCapped(fork)
    await r.eval('1')
    await r.undo()
    await assertCapped(r)
    await t.throwsAsync(r.eval('tools::pskill(Sys.getpid(), 9)'), { code: 'R_EXITED' })
    await assertCapped(r)
  })

  test('garbage, checkpoints, shared pages and reserved space are not counted', async (t) => {
    const { r, scratch } = await startOwn(t, { maxMemory, recover: true })
    const witness = await r.fork()
    t.teardown(() => witness.close())
    await r.eval('x <- rep(1, 8e6)')
    for (let round = 0; round < 6; round++) await r.eval('x <- x + 1')
    const reserve = python(
      'import mmap, time\nheld = mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE)\nopen("ready-3", "w")\nwhile not os.path.exists("go"): time.sleep(0.01)',
    )
    const holding =
      r.eval(`hold <- function(i) { if (i == 3) ${reserve}; file.create(paste0("ready-", i)); ${WAIT_FOR_GO}; x[i] }
      unlist(parallel::mclapply(1:4, hold, mc.cores = 4))`)
    await waitFor(() => [1, 2, 3, 4].every((number) => scratch.has(`work/ready-${number}`)))
    // The guard measures a session and its forks together, so it has seen all of this by the time that it kills the hog.
    await witness.eval(hog(300)).then(
      ({ stderr }) => t.regex(stderr, /killed for passing/),
      ({ message }) => t.regex(message, /killed for passing/),
    )
    scratch.write('work/go', '')
    t.like(await holding, { value: '[1] 7 7 7 7', stderr: '' })
  })

  test('memory that R gave back to stay under the cap is not filled again with huge pages', async (t) => {
    const { r, scratch } = await startOwn(t, { maxMemory })
    await r.eval(`dyn.load("${scratch.compileNative()}"); l <- lapply(1:1500, function(i) runif(1e4))`)
    await r.eval('few <- l[seq(1, 1500, by = 10)]; rm(l)')
    await r.eval('x <- runif(1.6e7); .Call("collapse_heap")')
    const { value } = await r.eval('grep("RssAnon", readLines("/proc/self/status"), value = TRUE)')
    t.true(Number(/(\d+) kB/.exec(value)[1]) * 1024 < maxMemory)
  })

  test('children that pass the cap together are killed', async (t) => {
    const { r } = await startOwn(t, { maxMemory })
    const { stderr } = await r.eval(`kept <- 1; ${hog(130, 'FALSE')}; ${hog(130)}`)
    t.regex(stderr, /programs that R started were killed for passing the memory cap of 256 MiB/)
    t.is((await r.eval('kept')).value, '[1] 1')
  })

  test('past the cap in native code or a child, the last checkpoint comes back', async (t) => {
    const scratch = new Scratch(t)
    const { run } = await startConfined(t, ['--max-memory', '256M'], scratch)
    await run(`dyn.load("${scratch.compileNative()}"); x <- 1`)
    for (const code of ['.Call("fill_memory")', 'strrep("a", 1e9)', hog(400)]) {
      const { status, text } = await run(`x <- 2; ${code}`)
      t.is(status, 'recovered')
      t.regex(text, /killed for passing the memory cap of 256 MiB.*back as it was before this request/)
      t.is((await run('x')).text, '[1] 1')
    }
  })
}
