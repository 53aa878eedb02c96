// Undoing a change to a database that stays open from one step to the next.
import { execFileSync } from 'node:child_process'

import { text } from '../helpers/checkpoints.js'
import { startWithFiles } from '../helpers/files.js'
import { test } from '../helpers/test.js'

const SQLITE = 'con <- DBI::dbConnect(RSQLite::SQLite(), "my.db")'
const databases = {
  SQLite: { connect: SQLITE },
  'SQLite in WAL mode': { connect: SQLITE, setUp: 'DBI::dbGetQuery(con, "pragma journal_mode = wal")' },
  DuckDB: { connect: 'con <- DBI::dbConnect(duckdb::duckdb(), "my.db")' },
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
