// An image must not change what code means, or else it must say so.
import { createPool } from 'arf'

import { forceImages, text } from '../helpers/checkpoints.js'
import { Scratch } from '../helpers/scratch.js'
import { placedIn, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const FRESH_START = /^packages' own settings, such as a ggplot2 theme or a future plan, since R is started afresh/

async function startWithImages(t) {
  const { r, scratch } = await startOwn(t, { recover: true })
  await forceImages(r, scratch)
  return { r, scratch }
}

/** Returns what was lost. */
async function undoUnrelatedStep(r) {
  await r.eval('unrelated <- 1')
  return (await r.undo()).lost
}

test('the same functions answer after an undo', async (t) => {
  const { r } = await startWithImages(t)
  await r.eval(`library(dplyr, exclude = "lag"); library(MASS, include.only = "select"); library(tidyverse)
    detach("package:forcats"); library(conflicted); conflicts_prefer(stats::filter, MASS::select)`)
  const check = `search(), sapply(c("lag", "select", "filter", "mutate"), function(name) environmentName(environment(get(name, globalenv())))),
    exists("mvrnorm"), exists("fct")`
  const before = await text(r, check)
  t.regex(before, /stats MASS stats dplyr FALSE FALSE$/)
  const lost = await undoUnrelatedStep(r)
  t.is(await text(r, check), before)
  t.is(lost.length, 1)
  t.regex(lost[0], FRESH_START)
})

test('a package from load_all() comes back in place of the installed one', async (t) => {
  const { r, scratch } = await startWithImages(t)
  const write = (answer) =>
    scratch.write('work/tiny/R/tiny.R', `answer <- function() "${answer}"; inner <- function() 1`)
  scratch.write('work/tiny/DESCRIPTION', 'Package: tiny\nVersion: 1.0\n')
  scratch.write('work/tiny/NAMESPACE', 'export(answer)\n')
  write('installed')
  await r.eval('dir.create("lib"); .libPaths("lib"); install.packages("tiny", repos = NULL, quiet = TRUE)')
  write('in development')
  await r.eval('pkgload::load_all("tiny")')
  const check = 'answer(), tiny::answer(), inner(), search()'
  const before = await text(r, check)
  t.regex(before, /^in development in development 1 /)
  t.false((await undoUnrelatedStep(r)).some((thing) => thing.includes('tiny')))
  t.is(await text(r, check), before)

  // The fresh R could be forked.
  await forceImages(r, scratch)
  write('edited')
  t.regex(
    (await undoUnrelatedStep(r))[0],
    /^the package tiny as it was loaded, since load_all\(\) has loaded its files/,
  )
})

test("S7's methods come back, and a theme and a plan are said to be gone", async (t) => {
  const { r } = await startWithImages(t)
  await r.eval(`library(S7); Dog <- new_class("Dog"); speak <- new_generic("speak", "x"); method(speak, Dog) <- function(x) "woof"
    method(toString, Dog) <- function(x, ...) "a dog"; ggplot2::theme_set(ggplot2::theme_dark()); future::plan("multicore")`)
  t.regex((await undoUnrelatedStep(r)).at(-1), FRESH_START)
  t.is(await text(r, 'speak(Dog()), toString(Dog())'), 'woof a dog')
})

test('lost names an arrow table, and neither a fit nor a tibble that still works', async (t) => {
  const { r } = await startWithImages(t)
  await r.eval(`fits <- list(lme4::lmer(Reaction ~ Days + (1 | Subject), lme4::sleepstudy))
    read <- readr::read_csv(I("a\n1\n2"), show_col_types = FALSE); table <- arrow::arrow_table(a = 1)`)
  const check = 'sum(predict(fits[[1]])), logLik(update(fits[[1]], REML = FALSE)), sum(dplyr::filter(read, a > 1)$a)'
  const before = await text(r, check)
  const lost = await undoUnrelatedStep(r)
  t.deepEqual(lost.slice(0, -1), ['the external pointer or connection in `table`'])
  t.regex(lost.at(-1), /R could not be forked: /)
  t.is(await text(r, check), before)
})

test("a pool whose setup can't be forked says that its sessions were started afresh", async (t) => {
  const scratch = new Scratch(t)
  const setup = async (r) => {
    await forceImages(r, scratch)
    await r.eval('ggplot2::theme_set(ggplot2::theme_dark())')
  }
  const pool = createPool({ ...placedIn(scratch), setup })
  t.teardown(() => pool.close())
  const r = await pool.acquire()
  t.teardown(() => r.close())
  t.regex(r.lost.at(-1), FRESH_START)
})
