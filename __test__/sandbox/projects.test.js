import { once } from 'node:events'
import { mkdirSync, symlinkSync } from 'node:fs'
import { createServer } from 'node:net'

import { isLinux, serve, startConfined } from '../helpers/sandbox.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

test('code that a project runs by way of its settings is read-only', async (t) => {
  const scratch = new Scratch(t)
  const paths = [
    'scripts/pre-commit',
    'hooks/pre-push',
    'sub/renv/activate.R',
    'lib/package',
    '../home/R/x-library/4.2/package',
  ]
  for (const path of paths) scratch.write(`work/${path}`, '')
  scratch.write('work/.git/config', '[core]\r\n\thooksPath = hooks\r\n')
  scratch.write('work/.Renviron', `R_LIBS=${scratch.path('work/lib')}\n`)
  mkdirSync(scratch.path('work/.git/hooks'))
  symlinkSync('../../scripts/pre-commit', scratch.path('work/.git/hooks/pre-commit'))
  const { run } = await startConfined(t, ['--allow-write', '~'], scratch)
  for (const path of paths) t.is((await run(`cat("x", file = "${path}", append = TRUE)`)).status, 'error', path)
  t.is((await run('cat("x", file = "scripts/other")')).status, 'done')
})

test("what renv would load is read-only, wherever the project's settings and links put it", async (t) => {
  const scratch = new Scratch(t)
  const paths = ['linked/leaf/DESCRIPTION', 'external/leaf', 'moved/leaf', '../home/caches/R/renv/library/leaf']
  for (const path of [...paths, 'renv/activate.R', 'renv/library/R-4.5/platform/keep'])
    scratch.write(`work/${path}`, '')
  symlinkSync(scratch.path('work/linked/leaf'), scratch.path('work/renv/library/R-4.5/platform/leaf'))
  scratch.write('work/renv/settings.json', '{ "external.libraries": ["external"] }')
  scratch.write('work/.Renviron', 'RENV_PATHS_CACHE=moved\n')
  scratch.env.R_USER_CACHE_DIR = scratch.path('home/caches')
  const { run } = await startConfined(t, ['--allow-write', '~'], scratch)
  for (const path of paths) t.is((await run(`cat("x", file = "${path}", append = TRUE)`)).status, 'error', path)
  t.is((await run('cat("x", file = "linked/other")')).status, 'done')
})

test("a withheld secret can't be read from a file, and an allowed one is in none", async (t) => {
  const scratch = new Scratch(t)
  scratch.write('work/.Renviron', 'ALLOWED_KEY="first secret"\nOTHER_KEY=second\nPLAIN=${ALLOWED_KEY}\n')
  const odd = { AWS_KEYID: 'x', apiKeyProd: 'x', ACCESSTOKENPROD: 'x', DB_CONN: 'Server=x;Pwd=a' }
  Object.assign(scratch.env, odd, { TOKENIZERS_PARALLELISM: 'kept' })
  const { run } = await startConfined(t, ['--allow-env', 'ALLOWED_KEY'], scratch)
  const names = JSON.stringify(['PLAIN', 'TOKENIZERS_PARALLELISM', 'OTHER_KEY', ...Object.keys(odd)]).slice(1, -1)
  t.regex((await run(`cat(Sys.getenv(c(${names})), "|")`)).output, /^first secret kept +\|/)
  t.notRegex((await run('readLines(Sys.getenv("R_ENVIRON_USER"))')).output, /secret|second/)
  t.is((await run('readLines(".Renviron")')).status, 'error')
})

test("the sandbox's library comes first, whatever a profile does", async (t) => {
  const scratch = new Scratch(t)
  scratch.write('home/mine/keep', '')
  scratch.write('home/.Rprofile', '.libPaths(c("~/mine", .libPaths()))\n')
  const { run } = await startConfined(t, [], scratch)
  t.is((await run('cat(basename(.libPaths()[1:2]))')).output, 'library mine')
})

test("the proxy goes through the one in the user's .Renviron, and survives a server's nonsense", async (t) => {
  const scratch = new Scratch(t)
  const upstream = await serve(t)
  scratch.write('home/.Renviron', `http_proxy=http://127.0.0.1:${upstream.port}\n`)
  const odd = createServer((socket) => socket.once('data', () => socket.end('HTTP/1.1 099 X\r\n\r\n')))
  await once(odd.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => odd.close())
  const fetching = `Sys.unsetenv("no_proxy"); readLines("http://127.0.0.1:${odd.address().port}/")`
  t.is((await (await startConfined(t, ['--allow-net', 'localhost'], scratch)).run(fetching)).output, '[1] "served"\n')

  const { run } = await startConfined(t, ['--allow-net', 'localhost'])
  t.deepEqual([(await run(fetching)).status, (await run('1')).status], ['error', 'done'])
})

if (isLinux) {
  test('a refusal comes only with a failure, and its flag would help', async (t) => {
    const { run, scratch } = await startConfined(t, [])
    t.is((await run('system("touch q; mv q $TMPDIR/")')).output, '')
    t.true(
      (await run('cat(1, file = "~/.notes")')).text.includes(
        `make that file and start arf with --allow-write ${scratch.path('home/.notes')}.`,
      ),
    )
    t.like(await scratch.arf(['mcp', '--allow-net', 'a,b']), { code: 2 })
  })
}
