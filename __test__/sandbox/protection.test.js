import { mkdirSync, readFileSync, symlinkSync } from 'node:fs'

import { findLoadedPaths } from '../../dist/sandbox/profile.js'
import { isLinux, onEachSystem, startConfined } from '../helpers/sandbox.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

const words = (text) => text.trim().split(/\s+/)

/** Tries to write each path, making its folders first, and resolves with those for which that worked. */
async function writable(run, paths) {
  const { output } = await run(`
    can_write <- function(path) suppressWarnings({ dir.create(dirname(path), recursive = TRUE); file.create(path) })
    cat("[", Filter(can_write, c(${JSON.stringify(paths).slice(1, -1)})), "]\\n")`)
  return words(/\[(.*)\]/.exec(output)[1]).filter(Boolean)
}

onEachSystem('hidden entries are read-only, apart from the inert ones', async (t, scratch, start) => {
  const existing = words(`
    .lintr .Rproj.user/a/b .pre-commit-config.yaml lefthook.yml .devcontainer/devcontainer.json .agents/skills/a.md
    .venv/bin/activate .github/workflows/a.yml venv/pyvenv.cfg venv/bin/activate env/conda-meta/history env/bin/python
    packrat/init.R rv/scripts/activate.R rv/library/4.2/a/R/a`)
  for (const path of existing) scratch.write(`work/${path}`, '# mine\n')
  const absent = words(`
    .envrc .env .tool-of-tomorrow/hook a/b/.lintr .quarto/.Rprofile .GITIGNORE.d/a .gitignore.sh Lefthook.toml
    lefthook-local.yml opencode.jsonc packrat/lib/a venv/lib/a.pth`)
  const ordinary = words(`
    .gitignore .Rbuildignore .here .quarto/xref/a _targets/.gitignore a.Rcheck/.check.timestamp data/._a.csv data/.a.crc
    lefthooks.csv a.b/c.d results/rv`)
  const { run, say } = await start()
  t.deepEqual(await writable(run, [...existing, ...absent, ...ordinary]), ordinary)
  await say('unlink(c(".lintr", ".venv", "venv", "rv"), recursive = TRUE); file.rename("venv", "moved")')
  for (const path of existing) t.is(readFileSync(scratch.path('work', path), 'utf8'), '# mine\n')
})

onEachSystem('whatever a profile loads is read-only', async (t, scratch, start) => {
  scratch.write(
    'work/.Rprofile',
    '\uFEFFif (FALSE) {\r\n  source("setup/first.R")\r\n  source("local.R")\r\n  .libPaths(c("lib", .libPaths()))\r\n' +
      '  for (file in list.files("startup", full.names = TRUE)) source(file)\r\n  read.dcf("DESCRIPTION")\r\n}\r\n',
  )
  scratch.write(
    'work/setup/first.R',
    'source("setup/second.R"); source("beside.R", chdir = TRUE); source("setup/first.R")',
  )
  scratch.write('work/setup/beside.R', '')
  scratch.write('work/startup/a.R', 'source("third.R")')
  scratch.write('work/app/.Rprofile', 'source("init.R")\n')
  scratch.write('home/.Rprofile', 'if (file.exists("mine.R")) source("mine.R")\n')
  scratch.write('work/.Renviron', 'R_LIBS_USER=packages\n')
  mkdirSync(scratch.path('work/.vscode'))
  symlinkSync('../tasks.json', scratch.path('work/.vscode/tasks.json'))
  symlinkSync('lintr.R', scratch.path('work/.lintr'))
  const loaded = words(`
    setup/first.R setup/second.R setup/beside.R local.R lib/a/R/a startup/new.R third.R app/init.R mine.R packages/a
    tasks.json lintr.R`)
  const ordinary = words('setup/other.R DESCRIPTION app/app.R init.R R/a.R')
  const { run, say } = await start()
  t.deepEqual(await writable(run, [...loaded, ...ordinary]), ordinary)
  t.regex(await say('file.rename("setup", "moved")'), /FALSE/)
})

test("a profile's paths are found however they are written", (t) => {
  for (const [code, paths] of [
    ['base::source(file = \'a.R\', encoding = "UTF-8"); sys.source(r"(b.R)", envir = e)', 'a.R b.R'],
    ['source(file.path("a", "b.R")); source(here::here("c", "d.R")); source(paste0("e", ".R"))', 'a/b.R c/d.R e.R'],
    ['root <- normalizePath(getwd()); path = file.path(root, "a.R"); try(source(path))', './a.R'],
    ['for (name in c("a", "b")) source(paste0("R/", name, ".R"))', 'R/a.R R/b.R'],
    ['invisible(lapply(list.files("a", "[.]R$", full.names = TRUE), source))', 'a'],
    ['Sys.glob("a/*.R") |> purrr::walk(source); "b.R" %>% source()', 'a b.R'],
    ['source(sprintf("a/%s.R", user)); source(file.path("b", Sys.info()[["user"]]))', 'a b'],
    ['source(if (x) "a.R" else Sys.getenv("SETUP", "b.R"))', 'a.R b.R'],
    ['use <- function(quiet, p) if (file.exists(p)) source(p); use(TRUE, "a.R"); use(p = "b.R")', 'a.R b.R'],
    ['use <- \\(p) source(p); invisible(lapply(c("a.R", "b.R"), use))', 'a.R b.R'],
    ['sapply(list.files("a", full.names = TRUE), function(f) try(source(f)))', 'a'],
    ['fs::dir_ls("a") |> purrr::walk(~ source(.x))', 'a'],
    ['source(paste("a", "b.R", sep = "/")); do.call(source, list("c.R")); targets::tar_source("d")', 'a/b.R c.R d'],
    ['eval(parse(text = readLines("a.R"))); source(xfun::from_root("b.R"))', 'a.R b.R'],
    ['paths <- list(setup = "a.R", out = "results"); source(paths$setup)', 'a.R'],
    ['for (f in setdiff(list.files("a", full.names = TRUE), "skip")) source(f)', 'a'],
    ['start <- function(out) { source("a.R"); dir.create(out) }; start("results")', 'a.R'],
    ['lapply("results", function(f) dir.create(f)); lapply("a.R", function(f) source(f))', 'a.R'],
    ['source(rprojroot::find_root_file("a", "b.R", criterion = is_git_root))', 'a/b.R'],
    ['eval(parse("a.R")); load("b.rda"); readRenviron("c"); dyn.load("d.so")', 'a.R b.rda c d.so'],
    ['.libPaths(file.path(Sys.getenv("HOME"), "R", version$platform))', '~/R'],
    ['x <- file.path(x, x); source(x); source(file.path(R.home(), "R")); source(system.file("R", package = "a"))', ''],
    ['# source("a.R")\nmessage("source(\'b.R\')"); file.edit("c.R"); parse(text = "d")', ''],
  ])
    t.is(findLoadedPaths(code).join(' '), paths, code)
})

test('a hidden folder of data can be allowed by name, which allows nothing else', async (t) => {
  const scratch = new Scratch(t)
  for (const path of ['.data/a', 'venv/pyvenv.cfg', 'venv/share/a']) scratch.write(`work/${path}`, '')
  const refused = await (await startConfined(t, [], scratch)).say('writeLines("x", ".data/b")')
  t.regex(refused, isLinux ? /refused to change .*\.data\/b, .* --allow-write/ : /^Error/m)
  const { run } = await startConfined(t, ['--allow-write', '.data', '--allow-write', 'venv/share'], scratch)
  const paths = ['.data/b', 'venv/share/b', '.data/.Rprofile', '.other', 'venv/bin/python']
  t.deepEqual(await writable(run, paths), ['.data/b', 'venv/share/b'])
})

onEachSystem('a project in a hidden folder unhides only itself', async (t, scratch, start) => {
  Object.assign(scratch.env, { XDG_CONFIG_HOME: scratch.path('config'), XDG_DATA_HOME: scratch.path('home/data') })
  scratch.write('home/dotfiles/ssh/id', '')
  symlinkSync('dotfiles', scratch.path('home/.dotfiles'))
  const folders = ['config', 'home/data', 'home/dotfiles', 'home/.claude', ...(isLinux ? [] : ['home/Library'])]
  for (const folder of folders) {
    const secret = scratch.write(`${folder}/other/token`, 'hunter2\n')
    mkdirSync((scratch.cwd = scratch.path(folder, 'projects/a')), { recursive: true })
    const { say, client } = await start()
    t.is(await say('writeLines("x", "f"); readLines("f")'), '[1] "x"', folder)
    t.regex(await say(`readLines("${secret}")`), /^Error/m, folder)
    await client.close()
  }
})

test('a home folder in a hidden folder unhides only its ordinary files', async (t) => {
  const scratch = new Scratch(t)
  scratch.env.XDG_STATE_HOME = scratch.folder
  for (const path of ['home/a.csv', 'home/.netrc', 'state']) scratch.write(path, 'text\n')
  const { say } = await startConfined(t, [], scratch)
  t.is(await say('readLines("~/a.csv")'), '[1] "text"')
  for (const path of ['~/.netrc', '../state']) t.regex(await say(`readLines("${path}")`), /^Error/m)
})
