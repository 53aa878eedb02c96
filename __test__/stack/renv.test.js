import { execFileSync } from 'node:child_process'
import { appendFileSync, readdirSync, readFileSync } from 'node:fs'

import { adviceIn, confinedThrough, runAsUser } from '../helpers/analyst.js'
import { runToEnd } from '../helpers/mcp.js'
import { publish, publishRenv, servePackageHosts } from '../helpers/repository.js'
import { Scratch } from '../helpers/scratch.js'
import { placedIn, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const CONSISTENT = /No issues found/
const INIT = 'renv::init(repos = "https://cloud.r-project.org")'
const startMcp = confinedThrough['arf mcp']
const inChild = (code) => `stopifnot(system2("Rscript", c("-e", shQuote('${code}'))) == 0)`

/** A project whose script uses `tiny`, which imports `leaf`. CRAN has those two and `extra`. */
async function makeProject(t) {
  t.timeout(300_000)
  const scratch = new Scratch(t)
  const { fetched } = await servePackageHosts(t, scratch)
  publishRenv(scratch)
  for (const name of ['leaf', 'extra']) publish(scratch, name)
  publish(scratch, 'tiny', { Imports: 'leaf' })
  scratch.write('work/analysis.R', 'library(tiny)\n')
  return { scratch, fetched }
}

/** Every entry of the folders, with its size, its time and where it leads. */
function listTrees(scratch, ...folders) {
  return execFileSync('find', [...folders.map((folder) => scratch.path(folder)), '-printf', '%p %s %T@ %l\n'], {
    encoding: 'utf8',
  })
}

test('a script is checked in a project that uses renv', async (t) => {
  const { scratch } = await makeProject(t)
  await runAsUser(t, scratch, INIT)
  const { r } = await startOwn(t, { ...placedIn(scratch), sandbox: true })
  await r.eval('x <- tiny::tiny()')
  const script = await r.script({ name: 'x', timeout: 120_000 })
  t.like(script, { verdict: 'same', packages: [{ name: 'tiny', version: '1.0' }] }, script.summary)
})

test("renv has the user's packages, installs beside them, and says how the user gets the same", async (t) => {
  const { scratch } = await makeProject(t)
  await runAsUser(t, scratch, INIT)
  const usersFiles = () => listTrees(scratch, 'work/renv', 'work/.Rprofile', 'home/.cache')
  const before = usersFiles()
  const work = await startMcp(t, scratch)
  t.regex(await work('tiny::tiny()'), /tiny 1.0/)
  t.regex(await work('renv::status()'), CONSISTENT)

  const advice = adviceIn(await work('renv::install("extra", prompt = FALSE); writeLines("library(extra)", "more.R")'))
  t.regex(await work(inChild('extra::extra()')), /extra 1.0/)
  t.regex(await work(`project <- setwd(tempdir()); ${inChild('extra::extra()')}; setwd(project)`), /extra 1.0/)
  t.regex(await work('renv::status()'), /extra +y +n +y/)
  t.is(adviceIn(await work('renv::snapshot(prompt = FALSE)')), undefined)
  t.regex(readFileSync(scratch.path('work/renv.lock'), 'utf8'), /"extra"/)
  await work.undo()
  t.notRegex(readFileSync(scratch.path('work/renv.lock'), 'utf8'), /"extra"/)
  await work('renv::snapshot(prompt = FALSE)')
  t.regex(await work('renv::status()'), CONSISTENT)

  // A newer version takes the place of the link, and must not be written through it.
  publish(scratch, 'leaf', { Version: '2.0' })
  await work('utils::install.packages("leaf", quiet = TRUE, ignore_repo_cache = TRUE)')
  t.regex(await work(inChild('leaf::leaf()')), /leaf 2.0/)
  for (const path of ['file.path(find.package("tiny"), "R/tiny")', '"renv/activate.R"', '"renv/settings.json"'])
    t.regex((await runToEnd(work.run, `writeLines("", ${path})`)).text, /sandbox refused/)
  t.is(usersFiles(), before)

  t.regex(await runAsUser(t, scratch, 'cat(requireNamespace("extra", quietly = TRUE), leaf::leaf())'), /FALSE leaf 1.0/)
  await runAsUser(t, scratch, advice)
  t.regex(await runAsUser(t, scratch, 'extra::extra()'), /extra 1.0/)
})

const MOVED = 'RENV_PATHS_CACHE=~/.shared\nRENV_PATHS_LIBRARY=~/.library\n'
for (const [where, file, text] of [
  ['where renv puts it', 'home/.Renviron', ''],
  ["where the user's .Renviron puts it", 'home/.Renviron', MOVED],
  ["where the site's Renviron puts it", 'Renviron.site', MOVED],
  ['where its own .Renviron puts it', 'work/.Renviron', MOVED.replaceAll('~/.', '~/')],
]) {
  test(`a package project has its library, ${where}`, async (t) => {
    const { scratch } = await makeProject(t)
    scratch.write('work/DESCRIPTION', 'Package: mine\nVersion: 0.1\nImports: leaf\n')
    scratch.write('work/analysis.R', '')
    scratch.write(file, text)
    scratch.env.R_ENVIRON = scratch.path('Renviron.site')
    await runAsUser(t, scratch, INIT)
    t.false(scratch.has('work/renv/library'))
    const work = await startMcp(t, scratch)
    t.regex(await work('renv::status()'), CONSISTENT)
    await work('renv::install("extra", prompt = FALSE)')
    t.regex(await work(inChild('cat(leaf::leaf(), extra::extra())')), /leaf 1.0 extra 1.0/)
  })
}

test("restore() and snapshot() keep to the project's settings, and leave a script of another renv's", async (t) => {
  const { scratch } = await makeProject(t)
  await runAsUser(t, scratch, `${INIT}; renv::settings$ignored.packages("ignored"); renv::remove("leaf")`)
  scratch.write('work/more.R', 'library(ignored)\n')
  appendFileSync(scratch.path('work/renv/activate.R'), '# An earlier version wrote this.\n')
  const work = await startMcp(t, scratch)
  t.is(adviceIn(await work('renv::restore(prompt = FALSE)')), 'renv::restore()')
  t.regex(await work('renv::snapshot(prompt = FALSE, force = TRUE)'), /already up to date/)
  t.regex(
    await work('renv::install("extra", prompt = FALSE); renv::snapshot(type = "all", prompt = FALSE)'),
    /Lockfile written/,
  )
  t.regex(readFileSync(scratch.path('work/renv.lock'), 'utf8'), /"extra"/)

  // The manual gives this as the way to keep the lockfile from confined code.
  await scratch.shell('mv renv.lock renv/; echo RENV_PATHS_LOCKFILE=renv/renv.lock >> .Renviron')
  const locked = await startMcp(t, scratch)
  t.regex(await locked('renv::restore(prompt = FALSE)'), /already synchronized/)
  const { text } = await runToEnd(locked.run, 'renv::snapshot(prompt = FALSE, force = TRUE)')
  t.regex(text, /sandbox refused to change \S+renv\/renv.lock/)
})

test('init() does all but write what an unconfined R runs, and says how to finish', async (t) => {
  const { scratch } = await makeProject(t)
  const work = await startMcp(t, scratch)
  const advice = adviceIn(await work('renv::init(settings = list(ignored.packages = "ignored"))'))
  t.deepEqual(readdirSync(scratch.cwd), ['analysis.R', 'renv.lock'])
  await work('renv::install("extra", prompt = FALSE); writeLines(c("library(extra)", "library(ignored)"), "more.R")')
  await work('renv::snapshot(prompt = FALSE)')
  t.regex(await work('renv::status()'), CONSISTENT)
  t.regex(await work(inChild('tiny::tiny()')), /tiny 1.0/)

  await runAsUser(t, scratch, advice)
  t.regex(await runAsUser(t, scratch, 'renv::status()'), CONSISTENT)
  t.regex(await (await startMcp(t, scratch))('renv::status()'), CONSISTENT)
})

test('a fresh clone is restored, and runs targets and mirai', async (t) => {
  const { scratch, fetched } = await makeProject(t)
  // Each clone installs renv from its source, which takes far longer with byte code.
  scratch.env.R_COMPILE_PKGS = '0'
  // Conda's packages find their libraries by a relative path, which their copies in renv's cache lose.
  scratch.env.LD_LIBRARY_PATH = `${process.env.ARF_TEST_STACK}/lib`
  scratch.write('work/_targets.R', 'library(targets)\nlist(tar_target(name, tiny::tiny()))\n')
  scratch.write('work/more.R', 'library(mirai)\n')
  await runAsUser(t, scratch, INIT)
  // The others come from the user's cache, and this one from CRAN.
  await runAsUser(t, scratch, 'renv::purge("leaf", prompt = FALSE)')
  const commit = 'git init -q; git add -A; git -c user.name=Me -c user.email=me@example.invalid commit -qm Start'
  t.is((await scratch.shell(commit)).code, 0)

  for (const [way, start] of Object.entries(confinedThrough)) {
    scratch.cwd = scratch.path(`clone for ${way}`)
    execFileSync('git', ['clone', '-q', scratch.path('work'), scratch.cwd])
    fetched.length = 0
    const work = await start(t, scratch)
    t.regex(await work('cat(requireNamespace("targets", quietly = TRUE))'), /in the lockfile [^]*FALSE/)
    t.is(adviceIn(await work('renv::restore(prompt = FALSE)')), 'renv::restore()')
    t.deepEqual(
      fetched.flatMap((path) => /(\w+)_[\d.]+tar.gz$/.exec(path)?.[1] ?? []),
      ['renv', 'leaf'],
    )
    t.regex(await work('renv::status()'), CONSISTENT)
    await work('renv::install("extra", prompt = FALSE)')
    t.regex(await work('targets::tar_make(reporter = "silent"); targets::tar_read(name)'), /tiny 1.0/)
    t.regex(
      await work('mirai::daemons(1); made <- mirai::mirai(extra::extra())[]; mirai::daemons(0); made'),
      /extra 1.0/,
    )
    t.regex(await work('system("git status --short")'), /^\s*\?\? _targets\/\s*$/)
  }
  await runAsUser(t, scratch, 'renv::restore()')
  t.regex(await runAsUser(t, scratch, 'renv::status()'), CONSISTENT)
})
