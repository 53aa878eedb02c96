import { mkdirSync, readdirSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'

import { createPool, startSession } from 'arf'

import { startMcp } from '../helpers/mcp.js'
import { compile, isLinux, onEachSystem, startConfined } from '../helpers/sandbox.js'
import { Scratch } from '../helpers/scratch.js'
import { placedIn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const WRITE_NOTE = 'note <- file.path(tempdir(), "note"); writeLines("private", note); cat(note)'
const LONG_OUTPUT = 'cat(strrep("private\\n", 1e5))'
const outputFileIn = (text) => /The whole output is in (\S+)/.exec(text)[1]

/** Starts a plain R that leaves a note in its temp folder, and returns the note's path. */
async function startPlainR(scratch, TMPDIR) {
  const child = scratch.spawn('Rscript', ['-e', `${WRITE_NOTE}; Sys.sleep(300)`], { env: { TMPDIR } })
  await waitFor(() => child.out.endsWith('note'))
  return child.out
}

onEachSystem("no other session's temp folder can be read", async (t, scratch, start) => {
  for (const name of ['elsewhere', 'work/tmp']) mkdirSync(scratch.path(name))
  const files = [await startPlainR(scratch, scratch.path('tmp')), await startPlainR(scratch, scratch.path('elsewhere'))]
  const { say } = await start()
  await say('1')

  mkdirSync(scratch.path('later'))
  for (const folder of ['later', 'work/tmp']) files.push(await startPlainR(scratch, scratch.path(folder)))
  const other = await startSession({ ...placedIn(scratch), env: { ...scratch.env, TMPDIR: null }, sandbox: true })
  t.teardown(() => other.close())
  files.push((await other.eval(WRITE_NOTE)).stdout)
  files.push(outputFileIn((await (await startMcp(t, [], scratch)).run(LONG_OUTPUT)).text))

  for (const [index, file] of files.entries()) {
    const [folder, name] = [dirname(file), basename(file)]
    const attempts = [
      `readLines("${file}")`,
      `dir("${folder}")`,
      `system("cd ${folder} && cat ${name}")`,
      `file.symlink("${folder}", "link${index}"); readLines("link${index}/${name}")`,
      `file.link("${file}", "hard"); readLines("hard")`,
      `file.rename("${folder}", "taken"); readLines("taken/${name}")`,
    ]
    for (const code of attempts) {
      const text = await say(code)
      t.notRegex(text, /private\b(?!\/)|\[1\] "/, code)
      if (isLinux) t.regex(text, /The sandbox refused/, code)
    }
    t.notRegex(await say(`system("cd ${folder}; cat /proc/self/root${file} /proc/$$/cwd/${name}")`), /^private/m)
  }
  if (isLinux) t.regex(await say('file.rename("tmp", tempfile())'), /FALSE/)
})

if (isLinux) {
  onEachSystem(
    "a path that changes while it is checked leads into no other R's temp folder",
    async (t, scratch, start) => {
      const readSwapped = compile(scratch, 'read-swapped')
      const earlier = await startPlainR(scratch, scratch.path('tmp'))
      const { say } = await start()
      await say('1')
      for (const note of [earlier, await startPlainR(scratch, scratch.path('tmp'))]) {
        const decoy = `/usr/${'x'.repeat(note.length - '/usr/'.length)}`
        t.regex(await say(`system("${readSwapped} ${decoy} ${note}")`), /^0 opened/)
      }
    },
  )
}

test("a checkpoint's image is hidden from other sessions, and still serves its own", async (t) => {
  const scratch = new Scratch(t)
  const [owner, other] = [
    await startSession({ ...placedIn(scratch), sandbox: true }),
    await startSession({ ...placedIn(scratch), sandbox: true }),
  ]
  t.teardown(() => Promise.all([owner.close(), other.close()]))
  await owner.eval(`x <- 1; dyn.load("${scratch.compileNative()}"); .Call("prevent_fork")`)
  const checkpoint = await owner.checkpoint()
  const image = readdirSync(scratch.path('tmp'), { recursive: true }).find((path) => path.endsWith('checkpoint.arf'))
  await t.throwsAsync(other.eval(`readBin("${scratch.path('tmp', image)}", "raw")`), { message: /cannot open/ })
  await owner.eval('x <- 2')
  await owner.rollback(checkpoint)
  t.is((await owner.eval('x')).value, '[1] 1')
})

onEachSystem(
  "R reads its own temp folder, its children's, its long output and other temp files",
  async (t, scratch, start) => {
    scratch.write('tmp/earlier.csv', 'earlier\n')
    scratch.write('tmp/tool', '#!/bin/sh\necho ran\n', 0o755)
    const { say } = await start()
    const file = outputFileIn(await say(LONG_OUTPUT))
    scratch.write('tmp/later.csv', 'later\n')
    scratch.write('work/child.R', 'writeLines("child", path <- tempfile()); writeLines(readLines(path))')
    t.is(await say(`length(readLines("${file}"))`), '[1] 100000')
    t.is(await say('system("cat ../tmp/earlier.csv ../tmp/later.csv; ../tmp/tool")'), 'earlier\nlater\nran')
    t.is(await say('system("$R_HOME/bin/Rscript child.R")'), 'child')
    if (isLinux)
      t.is(await say('system("mkdir big && TMPDIR=$PWD/big $R_HOME/bin/Rscript child.R && rmdir big")'), 'child')
  },
)

test('a project can be the temp folder, or be in that of another R', async (t) => {
  const scratch = new Scratch(t)
  const note = await startPlainR(scratch, scratch.path('tmp'))
  for (const project of [scratch.path('tmp'), join(dirname(note), 'project')]) {
    mkdirSync((scratch.cwd = project), { recursive: true })
    const pool = createPool({ ...placedIn(scratch), sandbox: true })
    const r = await pool.acquire()
    t.teardown(() => Promise.all([pool.close(), r.close()]))
    t.is((await r.eval('for (f in c("f", tempfile())) { writeLines("x", f); cat(readLines(f)) }')).stdout, 'xx')
    await t.throwsAsync(r.eval(`readLines("${note}")`), { message: /cannot open/ })
    await t.throwsAsync(r.eval(`writeLines("x", "${note}")`), { message: /cannot open/ })
  }
})

test("another R's temp folder can be allowed, and a library in one is read", async (t) => {
  const scratch = new Scratch(t)
  const [allowed, other] = [
    await startPlainR(scratch, scratch.path('tmp')),
    await startPlainR(scratch, scratch.path('tmp')),
  ]
  for (const name of ['library', 'bin']) mkdirSync(join(dirname(other), name))
  scratch.env.R_LIBS = join(dirname(other), 'library')
  scratch.env.PATH += `:${join(dirname(other), 'bin')}`
  const { say } = await startConfined(t, ['--allow-read', dirname(allowed), '--allow-read', scratch.folder], scratch)
  t.is(await say(`dir(.libPaths()[2]); readLines("${allowed}")`), 'character(0)\n[1] "private"')
  t.regex(await say(`readLines("${other}")`), /^Error/m)
})
