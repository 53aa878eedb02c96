import { copyFileSync, readdirSync, readFileSync, statSync } from 'node:fs'

import { startUnrestricted } from '../helpers/headless.js'
import { root, Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

const RADIAN = `
# time: 2026-03-01 10:00:00 UTC
# mode: r
+f <- function() {
+  1
+}

# time: 2026-03-01 10:00:05 UTC
# mode: shell
+ls -l
`

const history = async (scratch, ...args) => {
  const { stdout, stderr } = await scratch.arf(['history', ...args])
  return (stdout + stderr).trim()
}
const entriesOf = async (server) => (await server.result('history', { all_sessions: true })).entries

test('histories of R, radian and arf are imported once, and an export takes them elsewhere', async (t) => {
  const server = await startUnrestricted(t)
  const { scratch } = server
  scratch.write('work/.Rhistory', '\uFEFFx <- "é"\r\n\r\nSys.setenv(API_KEY =\r\n  "abc123")\r\n')
  scratch.write('home/.radian_history', RADIAN)
  for (const from of ['r', 'radian']) {
    t.is(await history(scratch, 'import', '--from', from), 'Added 2 commands.')
    t.regex(await history(scratch, 'import', '--from', from), /^Added 0 commands, and left out 2/)
  }
  await server.evaluate('1')
  const entries = await entriesOf(server)
  t.like(entries, [
    { command: '1' },
    { command: 'f <- function() {\n  1\n}', timestamp: '2026-03-01T10:00:00.000+00:00' },
    { command: 'Sys.setenv(API_KEY =\n  "REDACTED")' },
    { command: 'x <- "é"', timestamp: null },
  ])

  const file = scratch.path('export.db')
  t.is(await history(scratch, 'export', '--file', file), `Wrote 5 commands to ${file}.`)
  t.is(statSync(file).mode & 0o777, 0o600)
  t.regex(await history(scratch, 'export', '--file', file), /already exists/)
  t.regex(await history(scratch, 'import', '--from', 'arf', '--file', file), /^Added 0/)
  const other = await startUnrestricted(t)
  t.is(await history(other.scratch, 'import', '--from', 'arf', '--file', file), 'Added 5 commands.')
  t.deepEqual(await entriesOf(other), entries)
})

test('a history reads the same whatever ends its lines', async (t) => {
  const server = await startUnrestricted(t)
  const { scratch } = server
  const importText = (from, text) => history(scratch, 'import', '--from', from, '--file', scratch.write('text', text))
  for (const [from, text] of Object.entries({ r: '# a note\nx <- 1\nf(a,\n  b)\n', radian: RADIAN })) {
    t.regex(await importText(from, text.replaceAll('\n', '\r')), /^Added [23] commands\.$/)
    for (const saved of [text, text.replaceAll('\n', '\r\n'), text.replace('\n', '\r')])
      t.regex(await importText(from, saved), /^Added 0 commands/)
  }
  await importText('radian', '+"pasted\rtext"\n')
  t.deepEqual((await entriesOf(server)).map(({ command }) => command).sort(), [
    '"pasted\rtext"',
    '# a note',
    'f <- function() {\n  1\n}',
    'f(a,\n  b)',
    'x <- 1',
  ])
})

test('stored files import, and a file of the wrong kind is refused with the cause', async (t) => {
  const scratch = new Scratch(t)
  const from = (program, file) => history(scratch, 'import', '--from', program, '--file', file)
  for (const name of ['history-0.1.0.db', 'history-export-1.db']) {
    copyFileSync(`${root}__test__/fixtures/${name}`, scratch.path(name))
    t.regex(await from('arf', scratch.path(name)), /^Added [1-9]\d* commands\.$/)
  }
  const text = scratch.write('text', 'x <- 1\n')
  t.regex(await from('radian', text), /line 1 is not in radian's format/)
  t.regex(await from('arf', text), /not a database/)
  t.regex(await from('r', scratch.path('history-0.1.0.db')), /cannot import/)
  t.regex(await from('r', 'missing'), /no such file/)
})

test('delete --grep leaves no copy in the files, while a session has them open', async (t) => {
  const server = await startUnrestricted(t)
  const { scratch } = server
  for (const code of ['x <- "hunter2"', `"${'long '.repeat(5000)}hunter2"`, '"100%"']) await server.evaluate(code)
  await entriesOf(server)
  t.is(await history(scratch, 'delete', '--grep', 'hunter2', '--dry-run'), 'Would delete 2 commands.')
  t.is(await history(scratch, 'delete', '--grep', 'hunter2'), 'Deleted 2 commands.')
  t.is(await history(scratch, 'delete', '--grep', '1%'), 'Deleted 0 commands.')
  t.like(await scratch.arf(['history', 'delete', '--grep', '']), { code: 2 })

  const folder = server.info.history_runtime.path.replace(/r\.db$/, '')
  for (const name of readdirSync(folder)) t.false(readFileSync(folder + name).includes('hunter2'), name)
  await server.evaluate('"later"')
  t.like(await entriesOf(server), { length: 2, 0: { command: '"later"' }, 1: { command: '"100%"' } })
})
