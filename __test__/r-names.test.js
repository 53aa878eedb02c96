import { join } from 'node:path'

import { root, Scratch } from './helpers/scratch.js'
import { test } from './helpers/test.js'

/** Prints each name that the folder's files assign more than once at top level, with those files. */
const LIST_DUPLICATES = `
  assigned <- function(code) if (is.call(code) && deparse(code[[1]])[1] %in% c("<-", "=")) {
    c(if (!is.call(code[[2]])) as.character(code[[2]]), assigned(code[[3]]))
  }
  paths <- list.files(commandArgs(TRUE), "[.]R$", full.names = TRUE)
  names <- lapply(paths, function(path) unlist(lapply(parse(path), assigned)))
  places <- split(rep(basename(paths), lengths(names)), unlist(names))
  for (name in names(places)[lengths(places) > 1]) writeLines(paste0(name, ": ", toString(places[[name]])))`

// The worker loads all of its R files into one environment, where a second definition would silently replace the first.
test("no two definitions in the worker's R code have the same name", async (t) => {
  const scratch = new Scratch(t)
  const script = scratch.write('duplicates.R', LIST_DUPLICATES)
  const check = (folder) => scratch.run('Rscript', [script, folder])
  t.like(await check(join(root, 'crates/r/R')), { code: 0, stdout: '' })

  scratch.write('work/a.R', 'one <- two <- function() local <- 1\n')
  scratch.write('work/b.R', 'two = 2\nlocal <- 3\n')
  t.like(await check(scratch.cwd), { code: 0, stdout: 'two: a.R, b.R\n' })
})
