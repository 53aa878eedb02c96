import { readFileSync } from 'node:fs'

import { DataFrame, DateTimes } from 'arf'

import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const plain = (r, code) => r.value(code, { as: 'plain' })

test("R's arrow package and arf read each other's tables", async (t) => {
  const { r, scratch } = await startOwn(t)
  await r.eval(`d <- data.frame(id = bit64::as.integer64(c("9007199254740993", NA)), group = factor(c("b", "a")),
    time = .POSIXct(1735732800 + 0:1, "UTC+2"))`)
  await r.set('bytes', await r.get('d', { as: 'arrow' }))
  t.deepEqual(await plain(r, 'lapply(arrow::read_ipc_stream(bytes), as.character)'), {
    id: ['9007199254740993', null],
    group: ['b', 'a'],
    time: ['2025-01-01 10:00:00', '2025-01-01 10:00:01'],
  })

  await r.eval(`counts <- dplyr::count(arrow::arrow_table(g = factor(c("a", "b", "b"))), g)
    arrow::write_ipc_file(dplyr::arrange(counts, n), "counts", compression = "uncompressed")`)
  await r.set('counts', DataFrame.fromArrow(readFileSync(scratch.path('work/counts'))))
  t.deepEqual(await plain(r, 'list(as.character(counts$g), mean(counts$n))'), [['a', 'b'], 1.5])
})

test('lubridate computes with times that came with an offset', async (t) => {
  const { r } = await startOwn(t)
  await r.set('time', DateTimes.from([new Date('2025-01-01T23:00Z')], '+02:00'))
  t.is(await plain(r, 'lubridate::floor_date(time, "day")'), '2025-01-01T22:00:00.000Z')
})

test('a Parquet file comes back, though arrow let go of it only after the code had overwritten it', async (t) => {
  const { r, scratch } = await startOwn(t, { sandbox: true, recover: true })
  await scratch.run('Rscript', ['-e', 'arrow::write_parquet(mtcars, "f.parquet")'])
  await r.eval('opened <- arrow::mmap_open("f.parquet")')
  t.like(await r.eval('arrow::write_parquet(cars, "f.parquet"); opened$close(); rm(opened); gc()'), { stderr: '' })
  t.like(await r.undo({ files: true }), { files: { restored: ['f.parquet'] } })
  t.is((await r.eval('nrow(arrow::read_parquet("f.parquet"))')).value, '[1] 32')
})

test("an undo's copy of a file is no part of a dataset, nor of a package's code", async (t) => {
  const { r, scratch } = await startOwn(t, { sandbox: true, recover: true })
  scratch.write('work/DESCRIPTION', 'Package: study\nVersion: 1.0\n')
  scratch.write('work/R/answer.R', 'answer <- function() 42\n')
  await r.eval('arrow::write_dataset(cars, "data")')
  await r.eval(`cat("answer <- function() 0", file = "R/answer.R"); arrow::write_dataset(head(cars), "data")
    cat("Package: study\\nVersion: 2.0\\n", file = "DESCRIPTION")`)
  scratch.write('work/DESCRIPTION', 'Package: study\nVersion: 2.0.1\n')
  const { files } = await r.undo({ files: true })
  t.deepEqual(files.restored, [
    'R/_answer.R.undone',
    'R/answer.R',
    'data/_part-0.parquet.undone',
    'data/part-0.parquet',
  ])
  t.deepEqual(
    await plain(r, 'pkgload::load_all(quiet = TRUE); c(answer(), nrow(arrow::open_dataset("data")))'),
    [42, 50],
  )
})
