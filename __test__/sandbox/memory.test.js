import { isLinux, python, startConfined } from '../helpers/sandbox.js'
import { Scratch } from '../helpers/scratch.js'
import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const maxMemory = 256 * 1024 * 1024
// The code is an argument, because R deletes a file of input before a program that it doesn't wait for has opened it.
const hog = (megabytes, wait = 'TRUE') =>
  `system2("/usr/bin/python3", c("-c", shQuote("import time; held = b'x' * (${megabytes} << 20); time.sleep(300)")), wait = ${wait})`

test('an allocation past the cap is an R error, and the workspace stays', async (t) => {
  const { r } = await startOwn(t, { maxMemory })
  await r.eval('kept <- 1')
  const gradual = ['repeat l[[length(l) + 1]] <- runif(1e5)', 'repeat l <- list(l, 1)', 'l <- as.list(1:1e7)']
  const inSteps = ['sort(runif(1.5e7))', 'serialize(runif(1.8e7), NULL)', 'strrep("a", 5e8)']
  for (const code of ['l <- numeric(1e9)', ...(isLinux ? [...gradual, ...inSteps] : [])]) {
    const message = isLinux ? /\w.*\n.*memory cap of 256 MiB \(--max-memory\)/ : /memory/
    await t.throwsAsync(r.eval(`l <- list(); ${code}`), { code: 'R_ERROR', message })
    t.like(await r.eval('rm(l); kept'), { value: '[1] 1', stderr: '' })
  }
})

// Elsewhere the cap covers only R's own vectors.
if (isLinux) {
  test('garbage, checkpoints, shared pages and reserved space are not counted', async (t) => {
    const { r } = await startOwn(t, { maxMemory, recover: true })
    await r.eval('x <- rep(1, 8e6)')
    for (let round = 0; round < 6; round++) await r.eval('x <- x + 1')
    const forked =
      'x <- c(x, x[1:4e6]); gc(); unlist(parallel::mclapply(1:3, function(i) { Sys.sleep(0.3); x[i] }, mc.cores = 3))'
    t.is((await r.eval(forked)).value, '[1] 7 7 7')
    t.like(
      await r.eval(python('import mmap, time; held = mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE); time.sleep(0.3)')),
      { stderr: '' },
    )
  })

  test('a sort that would pass the cap is an R error, and later sorts are right', async (t) => {
    const { r } = await startOwn(t, { maxMemory })
    const sortsRightly =
      'x <- runif(1e4); g <- sample(9, 1e4, TRUE); identical(order(g, x), order(g, x, method = "shell"))'
    const keys = ['runif(1.2e7)', 'sample.int(1e9, 1.5e7, TRUE)', 'rep(1:2, 4e6), runif(8e6)', '1e9:1']
    for (const key of keys) {
      await t.throwsAsync(r.eval(`order(${key})`), { code: 'R_ERROR', message: /memory cap/ })
      t.is((await r.eval(sortsRightly)).value, '[1] TRUE')
    }
    await t.throwsAsync(r.eval('grouping(runif(6e6))'), { code: 'R_ERROR', message: /memory cap/ })
    t.is((await r.eval('is.unsorted(sort(runif(4e6)))')).value, '[1] FALSE')
    const afterFailedSort = 'try(order(1:2, 1:3), silent = TRUE); runif(1e8)'
    await t.throwsAsync(r.eval(afterFailedSort), { code: 'R_ERROR', message: /memory cap/ })
  })

  test("near the cap it is R's objects that are refused, and not the small blocks of its regular expressions", async (t) => {
    const { r } = await startOwn(t, { maxMemory })
    await r.eval('x <- numeric(2.4e7)')
    for (const length of [100, 300, 1000, 3000, 10000]) {
      const code = `l <- list(); repeat l[[length(l) + 1]] <- runif(${length} + grepl("^[0-9]+$", "a"))`
      await t.throwsAsync(r.eval(code), { code: 'R_ERROR', message: /(cannot allocate|exhausted).*\n.*memory cap/ })
      t.is((await r.eval('rm(l); length(x)')).value, '[1] 24000000')
    }
  })

  test('a buffer that would pass the cap while it is copied to grow is an R error', async (t) => {
    const { r, scratch } = await startOwn(t, { maxMemory })
    await r.eval(`dyn.load("${scratch.compileNative()}"); kept <- 1`)
    await t.throwsAsync(r.eval('.Call("grow_buffer")'), { code: 'R_ERROR', message: /memory cap/ })
    t.is((await r.eval('kept')).value, '[1] 1')
  })

  test('memory that R gave back to stay under the cap is not filled again with huge pages', async (t) => {
    const { r, scratch } = await startOwn(t, { maxMemory })
    await r.eval(`dyn.load("${scratch.compileNative()}"); l <- lapply(1:2000, function(i) runif(1e4))`)
    await r.eval('l <- l[seq(1, 2000, by = 10)]; x <- runif(2e7); .Call("collapse_heap")')
    const { value } = await r.eval('grep("RssAnon", readLines("/proc/self/status"), value = TRUE)')
    t.true(Number(/(\d+) kB/.exec(value)[1]) * 1024 < maxMemory)
  })

  test("an allocation that would pass the cap with a cluster's memory is an R error too", async (t) => {
    const { r } = await startOwn(t, { maxMemory })
    await r.eval('cluster <- parallel::makeCluster(1); parallel::clusterEvalQ(cluster, { x <- runif(1e7); NULL })')
    await t.throwsAsync(r.eval('runif(1.5e7)'), { code: 'R_ERROR', message: /memory cap/ })
    t.is((await r.eval('parallel::clusterEvalQ(cluster, length(x))[[1]]')).value, '[1] 10000000')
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
    for (const code of ['.Call("fill_memory")', hog(400)]) {
      const { status, text } = await run(`x <- 2; ${code}`)
      t.is(status, 'recovered')
      t.regex(text, /killed for passing the memory cap of 256 MiB.*back as it was before this request/)
      t.is((await run('x')).text, '[1] 1')
    }
  })
}
