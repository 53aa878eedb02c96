import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs'
import { relative, resolve } from 'node:path'

import { Sqlite } from '../helpers/sqlite.js'
import { startHeadless, startUnrestricted } from '../helpers/headless.js'
import { isWindows, root, Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const FIXTURE = `${root}/__test__/fixtures/original-history.db`
/** Written by arf 0.1.0, in a headless session and then a console. */
const RELEASED_FIXTURE = `${root}/__test__/fixtures/history-0.1.0.db`
const commandsOf = async (r, params) => (await r.result('history', params)).entries.map(({ command }) => command)

/** A scratch folder whose sessions keep their history in `file`. */
function withHistory(t, { seeded = false } = {}) {
  const scratch = new Scratch(t)
  scratch.env.ARF_HISTORY_DIR = scratch.path('history')
  mkdirSync(scratch.env.ARF_HISTORY_DIR)
  const file = resolve(scratch.path('history/r.db'))
  if (seeded) copyFileSync(FIXTURE, file)
  const open = () => {
    const connection = new Sqlite(file)
    t.teardown(() => connection.close())
    return connection
  }
  return { scratch, file, open }
}

test('what ran is recorded, and what was turned away is not', async (t) => {
  const r = await startHeadless(t, ['--ipc-eval-allow-function', 'stop'])
  for (const code of ['1', 'stop("x")', 'refused()', 'f(', '1 2']) await r.rpc('evaluate', { code })
  for (const code of ['setwd("..")', ' \n', '3 4']) await r.rpc('user_input', { code })
  const { reply } = await r.begin('repeat {}', { visible: true })
  t.is((await commandsOf(r)).length, 4, 'a running command is not there yet')
  await r.result('interrupt')
  await reply

  const { entries, session_id } = await r.result('history')
  t.deepEqual(
    entries.slice(1).map(({ command, exit_status, cwd }) => [command, exit_status, cwd]),
    [
      ['3 4', 1, r.scratch.folder],
      ['setwd("..")', 0, r.scratch.folder],
      ['stop("x")', 1, r.scratch.cwd],
      ['1', 0, r.scratch.cwd],
    ],
  )
  t.like(entries[0], { exit_status: 1, session_id })
  t.is(session_id, r.info.history_session_id)
  t.regex(entries[0].timestamp, /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}\+00:00$/)
  t.like(r.info.history_runtime, { state: 'persistent', reason: null, detail: null })
  t.regex(relative(r.scratch.path('home'), r.info.history_runtime.path), /^(?!\.\.).*arf.history.r\.db$/)
})

for (const flags of [[], ['--no-history']]) {
  test(`filters are literal and combine, with flags [${flags}]`, async (t) => {
    const r = await startUnrestricted(t, flags)
    for (const code of ['5 %% 2', 'a_b <- 1', `"it's"`, 'setwd("..")', 'aXb <- 2']) await r.evaluate(code)
    t.deepEqual(await commandsOf(r, { grep: '%' }), ['5 %% 2'])
    t.deepEqual(await commandsOf(r, { grep: 'a_b' }), ['a_b <- 1'])
    t.deepEqual(await commandsOf(r, { grep: "'" }), [`"it's"`])
    t.deepEqual(await commandsOf(r, { grep: 'AXB' }), [])
    t.deepEqual(await commandsOf(r, { limit: 2 }), ['aXb <- 2', 'setwd("..")'])
    t.deepEqual(await commandsOf(r, { grep: '<-', cwd: r.scratch.cwd, since: '2000-01-01' }), ['a_b <- 1'])
    t.deepEqual(await commandsOf(r, { since: '2999-01-01' }), [])
    for (const params of [
      { limit: 0 },
      { since: 'yesterday' },
      { since: '2026-02-30' },
      { since: '2026-01-01T00:00:00' },
    ]) {
      t.like((await r.rpc('history', params)).error, { code: -32602 })
    }
  })
}

test('--no-history touches no file', async (t) => {
  const { scratch } = withHistory(t)
  const r = await startUnrestricted(t, ['--no-history', '--history-dir', 'here'], { scratch })
  await r.evaluate('1')
  t.deepEqual(r.info.history_runtime, { state: 'volatile', path: null, reason: 'configured', detail: null })
  t.deepEqual([...readdirSync(scratch.path('history')), ...readdirSync(scratch.cwd)], [])
})

test("the original arf's database is read, appended to, and keeps its shape", async (t) => {
  const { scratch, file, open } = withHistory(t, { seeded: true })
  const describe = (db) => [
    db.prepare('select sql from sqlite_schema').all(),
    db.pragma('application_id'),
    db.pragma('user_version'),
    db.prepare('select * from history limit 4').safeIntegers().all(),
  ]
  const before = describe(open())
  const r = await startUnrestricted(t, [], { scratch })
  await r.evaluate('Sys.sleep(0.02)')

  const { stdout, json } = await scratch.arf(['ipc', 'history', '--all-sessions'])
  t.true(
    stdout.includes(
      '{"command":"stop(\\"é\\")","timestamp":"2025-03-22T00:01:01.000+00:00","cwd":"/project","exit_status":1,"session_id":1742601600123456789}',
    ),
  )
  t.deepEqual(json.entries.at(-1), {
    command: 'imported()',
    timestamp: null,
    cwd: null,
    exit_status: null,
    session_id: null,
  })
  t.deepEqual(await commandsOf(r), ['Sys.sleep(0.02)'])
  t.deepEqual(await commandsOf(r, { all_sessions: true, since: '2025-03-23' }), ['Sys.sleep(0.02)', ':help'])
  t.deepEqual(await commandsOf(r, { all_sessions: true, since: '2025-03-22t09:01:01+09:00', cwd: '/project' }), [
    'stop("é")',
  ])

  t.deepEqual(describe(open()), before)
  const added = open().prepare('select * from history where id = 5').safeIntegers().get()
  t.true(added.duration_ms >= 20n && added.more_info === '{"by":"client"}')
  t.true(
    r.child.out.includes(`"history_session_id":${added.session_id},`) &&
      stdout.endsWith(`"session_id":${added.session_id}}\n`),
  )
  if (isWindows) return
  t.deepEqual(
    ['', '-wal', '-shm'].map((suffix) => statSync(file + suffix).mode & 0o777),
    [0o600, 0o600, 0o600],
  )
})

test('the database of arf 0.1.0 opens whole, and its secrets are neither served nor erased', async (t) => {
  const { scratch, file, open } = withHistory(t)
  copyFileSync(RELEASED_FIXTURE, file)
  const rows = () => open().prepare('select * from history order by id').safeIntegers().all()
  const before = rows()
  const r = await startUnrestricted(t, [], { scratch })
  t.is(r.info.history_runtime.state, 'persistent')

  const { entries } = await r.result('history', { all_sessions: true })
  t.deepEqual(
    entries.reverse().map(({ command, exit_status }) => [command, exit_status]),
    [
      ['setwd("/")', 0],
      ['f <- function(x) {\n  x + 1\n}', 0],
      ['stop("é語😀")', 1],
      ['Sys.setenv(API_KEY = "REDACTED")', 0],
      ['# get "pi"', 0],
      [':cd /', null],
      ['key <- "id"', 0],
      [':quit', null],
    ],
  )
  t.deepEqual(
    entries.map(({ timestamp, cwd, session_id }) => [Date.parse(timestamp), cwd, session_id]),
    before.map(({ start_timestamp, cwd, session_id }) => [Number(start_timestamp), cwd, Number(session_id)]),
  )
  t.is((await commandsOf(r, { all_sessions: true, grep: 'API_KEY = "' })).length, 1)
  t.deepEqual(await commandsOf(r, { all_sessions: true, grep: 'API_KEY = "s' }), [], 'a search spells out no secret')

  await r.evaluate('1')
  t.deepEqual(rows().slice(0, -1), before)
  t.is(before[3].command_line, 'Sys.setenv(API_KEY = "stored-in-the-clear")')
})

test('a new database has the same schema as that of arf 0.1.0, to the letter', async (t) => {
  const [fresh, released] = [withHistory(t), withHistory(t)]
  copyFileSync(RELEASED_FIXTURE, released.file)
  await startHeadless(t, [], { scratch: fresh.scratch })
  const schema = ({ open }) => open().prepare('select sql from sqlite_schema order by name').all()
  t.deepEqual(schema(fresh), schema(released))
})

test('a new database has the same schema as the original one', async (t) => {
  const [fresh, original] = [withHistory(t), withHistory(t, { seeded: true })]
  await startHeadless(t, [], { scratch: fresh.scratch })
  const shape = (db) => [
    ...['table_info(history)', 'table_list(history)', 'application_id', 'user_version', 'journal_mode'].map((name) =>
      db.pragma(name),
    ),
    db.prepare('select name from sqlite_schema order by name').all(),
  ]
  t.deepEqual(shape(fresh.open()), shape(original.open()))
})

test('eight sessions share one file, and SIGKILL loses no answered command', async (t) => {
  const { scratch, open } = withHistory(t)
  await Promise.all(
    Array.from({ length: 8 }, async (_, session) => {
      const r = await startHeadless(t, [], { scratch })
      for (let count = 0; count < 500; count++) await r.evaluate(`"${session} ${count}"`)
      r.child.kill('SIGKILL')
      await r.child.done
    }),
  )
  const counts =
    'select count(*) as rows, count(distinct command_line) as commands, count(distinct session_id) as sessions from history'
  t.deepEqual(open().prepare(counts).get(), { rows: 4000, commands: 4000, sessions: 8 })
})

test('a locked file holds up nothing, and gets the commands once it is free', async (t) => {
  const { scratch, open } = withHistory(t)
  const r = await startUnrestricted(t, [], { scratch })
  await r.evaluate('"before"')
  const locker = open().exec('begin immediate')
  t.is(await r.value('"during"'), '[1] "during"')
  await waitFor(() => /history is kept in memory.*locked/.test(r.child.err))
  t.deepEqual(await commandsOf(r), ['"during"', '"before"'])

  const late = await startUnrestricted(t, [], { scratch })
  t.like(late.info.history_runtime, { state: 'volatile', reason: 'fallback', detail: 'database is locked' })

  locker.exec('rollback')
  const saved = () => locker.prepare('select command_line from history order by id').pluck().all()
  await waitFor(() => saved().length === 2)
  await late.evaluate('"after"')
  t.deepEqual(saved(), ['"before"', '"during"', '"after"'])
})

test('a file that is locked even against reading is opened once it is free', async (t) => {
  const { scratch, open } = withHistory(t)
  const locker = open().exec('begin exclusive')
  const r = await startUnrestricted(t, [], { scratch })
  t.like(r.info.history_runtime, { state: 'volatile', detail: 'database is locked' })
  await r.evaluate('1')
  locker.exec('rollback')
  await r.evaluate('2')
  t.deepEqual(locker.prepare('select command_line from history order by id').pluck().all(), ['1', '2'])
})

test('a deleted folder is made again', async (t) => {
  const { scratch, open } = withHistory(t)
  const r = await startUnrestricted(t, [], { scratch })
  await r.evaluate('1')
  rmSync(scratch.path('history'), { recursive: true })
  t.deepEqual(await commandsOf(r), [])
  await r.evaluate('2')
  t.deepEqual(
    [await commandsOf(r), open().prepare('select command_line from history order by id').pluck().all()],
    [['2'], ['2']],
  )
})

const spoilers = {
  corrupt: ({ scratch }) => scratch.write('history/r.db', 'not a database '.repeat(100)),
  'corrupt past its first page': ({ scratch }) => scratch.write('history/r.db', readFileSync(FIXTURE).fill(7, 1024)),
  // This header byte makes SQLite treat a file as read-only, even for root.
  'read-only': ({ scratch }) => scratch.write('history/r.db', readFileSync(FIXTURE).fill(3, 18, 19), 0o400),
  "another program's": ({ open }) => open().exec('create table accounts (id)').close(),
  'of a newer format': ({ open }) =>
    open().exec('create table history (command_line); pragma user_version = 1').close(),
  'a link': ({ scratch, file }) => symlinkSync(scratch.write('target', ''), file),
}

for (const [name, spoil] of Object.entries(spoilers)) {
  test(`a file that is ${name} is left as it is, and history goes to memory`, async (t) => {
    const place = withHistory(t)
    spoil(place)
    const before = readFileSync(place.file)
    const r = await startUnrestricted(t, [], { scratch: place.scratch })
    t.like(r.info.history_runtime, { state: 'volatile', reason: 'fallback', path: place.file })
    t.true(r.info.warnings[0].includes(r.info.history_runtime.detail))
    await r.evaluate('1')
    t.deepEqual(await commandsOf(r, { all_sessions: true }), ['1'])
    await r.result('shutdown')
    t.is((await r.child.done).code, 0)
    t.deepEqual(readFileSync(place.file), before)
  })
}

test('a full disk stops no evaluation', async (t) => {
  const { scratch, open } = withHistory(t)
  const r = await startUnrestricted(t, [], {
    scratch,
    wrapper: ['bash', '--norc', '-c', 'ulimit -f 300; exec "$@"', '-'],
  })
  const large = `nchar("${'x'.repeat(400_000)}")`
  await r.evaluate('1')
  t.is(await r.value(large), '[1] 400000')
  await waitFor(() => r.child.err.includes('history is kept in memory'))
  t.deepEqual(await commandsOf(r), [large, '1'])
  t.is(open().pragma('integrity_check', { simple: true }), 'ok')
})

test('history is kept even where better-sqlite3 does not load', async (t) => {
  const scratch = new Scratch(t)
  const preload = scratch.write(
    'no-driver.cjs',
    `const { dlopen } = process
    process.dlopen = (module, path, ...rest) => { if (path.includes('better-sqlite3')) throw new Error('no binary'); return dlopen(module, path, ...rest) }`,
  )
  const r = await startHeadless(t, [], { scratch, env: { NODE_OPTIONS: `--require ${preload}` } })
  t.is(r.info.history_runtime.state, 'persistent')
  await r.evaluate('1', { visible: true })
  t.deepEqual(await commandsOf(r), ['1'])
})

test('a long search holds up no interrupt', async (t) => {
  const { scratch, open } = withHistory(t, { seeded: true })
  open().exec(`with recursive n(i) as (select 1 union all select i + 1 from n where i < 300000)
    insert into history (command_line, start_timestamp, cwd) select printf('%07d %.200c', i, 'x'), 1750000000000 + i, '/many' from n`)
  const r = await startUnrestricted(t, [], { scratch })
  const since = (offset) => new Date(1750000000000 + offset).toISOString()
  t.is((await commandsOf(r, { all_sessions: true, since: since(299_999) })).length, 2)
  t.regex((await commandsOf(r, { all_sessions: true, since: since(0) }))[49], /^0299951 /)
  t.like((await r.rpc('history', { all_sessions: true, limit: 1e6 })).error, { code: -32012 })

  const order = []
  const searches = []
  for (let count = 0; count < 5; count++)
    searches.push((await r.enqueue('history', { all_sessions: true, grep: 'xxy' })).reply)
  await Promise.all([
    searches.at(-1).then(() => order.push('search')),
    r.result('interrupt').then(() => order.push('interrupt')),
  ])
  t.deepEqual(order, ['interrupt', 'search'])
})
