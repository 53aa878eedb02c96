// The workspace in which checkpoints and the undo of files are measured.

/** This leaves the threads of both packages running, and objects that only they can read. */
export const ARROW_AND_DUCKDB = `arrow::write_dataset(mtcars, folder <- tempfile()); cars <- arrow::open_dataset(folder); dplyr::collect(cars)
  db <- DBI::dbConnect(duckdb::duckdb()); DBI::dbWriteTable(db, "cars", mtcars)`

/** Starts a session that has 1 GB in `x`, and has run `packages` if they are given. */
export async function withGigabyte(rig, packages, options) {
  if (packages) await rig.need('arrow or duckdb', 'Rscript', ['-e', 'library(arrow); library(duckdb)'])
  const r = await rig.session(options)
  await r.eval(`${packages ?? ''}\nx <- runif(1.25e8)`)
  return r
}
