import type Sqlite from 'better-sqlite3'

import { attempt } from '../attempt.js'
import { addon } from '../native/addon.js'
import { packageRequire } from '../native/installation.js'

/** An open SQLite file. A failure throws, with a `code` that starts with `SQLITE_BUSY` if the file is locked. */
export interface Driver {
  exec(text: string): void
  run(text: string, params: unknown[]): number
  rows(text: string, params: unknown[]): unknown[][]
  isInTransaction(): boolean
  define(name: string, body: (value: unknown) => string): void
  close(): void
}

export interface OpenOptions {
  /** A file that is opened only to be read must exist. */
  isReadOnly?: boolean
  lockWaitMs?: number
}

/**
 * better-sqlite3 carries its binaries, but they crash a Node that lacks Node-API 10, which came in 22.14. Its older versions
 * download or compile theirs as they are installed. So wherever the package can't be used, the addon's own SQLite serves.
 */
const BetterSqlite =
  Number(process.versions.napi) >= 10 ? attempt(loadBetterSqlite, 'loading better-sqlite3') : undefined

export function openDriver(path: string, { isReadOnly = false, lockWaitMs = 5000 }: OpenOptions): Driver {
  if (!BetterSqlite) return new (addon().SqliteDriver)(path, isReadOnly, lockWaitMs)
  const database = new BetterSqlite(path, { readonly: isReadOnly, timeout: lockWaitMs }).defaultSafeIntegers()
  const statements = new Map<string, Sqlite.Statement>()
  const prepare = (text: string) => {
    const statement = statements.get(text) ?? database.prepare(text)
    statements.set(text, statement)
    return statement
  }
  return {
    exec: (text) => void database.exec(text),
    run: (text, params) => Number(prepare(text).run(params).lastInsertRowid),
    rows: (text, params) => prepare(text).raw().all(params) as unknown[][],
    isInTransaction: () => database.inTransaction,
    define: (name, body) => void database.function(name, body),
    close: () => void database.close(),
  }
}

function loadBetterSqlite(): typeof Sqlite {
  const Loaded = packageRequire()('better-sqlite3') as typeof Sqlite
  // The package loads its binary only when a database is opened.
  new Loaded(':memory:').close()
  return Loaded
}
