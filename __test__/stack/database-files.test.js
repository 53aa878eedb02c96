// Undoing a change to a database that stays open from one step to the next.
import { execFileSync, spawn } from 'node:child_process'
import { createInterface } from 'node:readline'

import { text } from '../helpers/checkpoints.js'
import { during, only, startWithFiles, withoutGo } from '../helpers/files.js'
import { test } from '../helpers/test.js'

const SQLITE = 'con <- DBI::dbConnect(RSQLite::SQLite(), "my.db")'
const databases = {
  SQLite: { connect: SQLITE },
  'SQLite in WAL mode': { connect: SQLITE, setUp: 'DBI::dbGetQuery(con, "pragma journal_mode = wal")' },
  DuckDB: {
    connect: 'con <- DBI::dbConnect(duckdb::duckdb(), "my.db")',
    // A query that happens to be slow would print its progress.
    setUp: 'options(duckdb.progress_display = FALSE)',
  },
}
const COUNT = 'DBI::dbGetQuery(con, "select count(*) as n from cars")$n'

for (const [name, { connect, setUp = '' }] of Object.entries(databases)) {
  for (const ending of ['', 'DBI::dbDisconnect(con)']) {
    test(`DELETE FROM is undone in ${name}${ending && ', after a disconnect'}`, async (t) => {
      const { r } = await startWithFiles(t)
      await r.eval(`${connect}; ${setUp}\nDBI::dbWriteTable(con, "cars", mtcars)`)
      t.deepEqual((await r.eval(COUNT, { changes: true })).changes.files, [])
      await r.eval(`DBI::dbExecute(con, "delete from cars"); ${ending}`)
      t.like((await r.undo({ files: true })).files, { changedSince: [], notKept: [], failed: [] })
      await r.eval(connect)
      t.is(await text(r, COUNT), '32')
      await r.eval('DBI::dbExecute(con, "delete from cars where cyl = 8")')
      await r.undo({ files: true })
      await r.redo()
      await r.eval(connect)
      t.is(await text(r, COUNT), '18')
    })
  }
}

test('a database that someone else has written to is left alone, with its log', async (t) => {
  const { r, scratch } = await startWithFiles(t)
  const ask = (sql) => {
    const code = 'import sqlite3, sys\nwith sqlite3.connect("my.db") as db: print(db.execute(sys.argv[1]).fetchall())'
    return execFileSync('/usr/bin/python3', ['-c', code, sql], { cwd: scratch.cwd, encoding: 'utf8' }).trim()
  }
  await r.eval(`${SQLITE}; ${databases['SQLite in WAL mode'].setUp}; DBI::dbWriteTable(con, "cars", mtcars)`)
  await r.eval('DBI::dbExecute(con, "delete from cars"); DBI::dbGetQuery(con, "pragma wal_checkpoint")')
  ask('insert into cars (mpg) values (99)')
  t.like((await r.undo({ files: true })).files, { restored: [], changedSince: ['my.db', 'my.db-wal'] })
  t.deepEqual([ask('select mpg from cars'), ask('pragma integrity_check')], ['[(99.0,)]', "[('ok',)]"])
})

/** A connection in a program of its own. Returns a function that runs one statement there. */
function connectOther(t, scratch) {
  const code = `import sqlite3, sys
db = sqlite3.connect("my.db", isolation_level=None)
for sql in sys.stdin: print(db.execute(sql).fetchall(), flush=True)`
  const other = spawn('/usr/bin/python3', ['-c', code], { cwd: scratch.cwd })
  t.teardown(() => other.kill())
  const lines = createInterface(other.stdout)[Symbol.asyncIterator]()
  return async (sql) => {
    other.stdin.write(`${sql}\n`)
    return (await lines.next()).value
  }
}

for (const [mode, changed] of Object.entries({ wal: 'my.db-wal', delete: 'my.db' })) {
  test(`what a second connection commits during a step outlasts its undo, in journal mode ${mode}`, async (t) => {
    const { r, scratch } = await startWithFiles(t)
    const ask = connectOther(t, scratch)
    for (const sql of [`pragma journal_mode = ${mode}`, 'create table t (x)', 'insert into t values (1), (2)'])
      await ask(sql)
    await r.eval(`${SQLITE}; DBI::dbGetQuery(con, "select * from t")`)
    const insert = () => ask('insert into t values (3)')
    await during((code) => r.eval(code), scratch, 'DBI::dbExecute(con, "delete from t where x = 1")', insert)
    const files = withoutGo((await r.undo({ files: true })).files)
    t.deepEqual({ ...files, changedSince: files.changedSince.slice(-1) }, only({ changedSince: [changed] }))
    t.deepEqual([await ask('select x from t'), await ask('pragma integrity_check')], ['[(2,), (3,)]', "[('ok',)]"])
  })
}
