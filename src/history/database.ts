import { chmodSync, lstatSync, mkdirSync, statSync, writeFileSync } from 'node:fs'
import { hostname } from 'node:os'
import { dirname } from 'node:path'

import Sqlite from 'better-sqlite3'
import { sql } from 'drizzle-orm'
import { drizzle } from 'drizzle-orm/better-sqlite3'

import type { Command, Filter } from './command.js'
import { type OwnRows, Reader } from './reader.js'
import { APPLICATION_ID, CREATE_SCHEMA, history } from './schema.js'

/** Throws if better-sqlite3's binary is missing or was built for another Node. */
export function checkDriver(): void {
  new Sqlite(':memory:').close()
}

/** One session's connection to a history file. It never waits for a lock: it throws `SQLITE_BUSY`. */
export class Database {
  readonly #connection: Sqlite.Database
  readonly #insert: (commands: Command[]) => number[]
  readonly #reader: Reader
  readonly #inode: number
  #own: OwnRows

  constructor(path: string, sessionId: bigint) {
    makePrivate(path)
    this.#connection = new Sqlite(path, { timeout: 0 })
    try {
      prepareFile(this.#connection)
      this.#insert = prepareInsert(this.#connection)
    } catch (error) {
      this.#connection.close()
      throw error
    }
    this.#inode = statSync(path).ino
    this.#reader = new Reader(path)
    this.#own = { sessionId, firstId: undefined, lastId: 0 }
  }

  /** Whether the file has been deleted or replaced, so that what is stored here would be lost. */
  get isDetached(): boolean {
    return statSync(this.#connection.name, { throwIfNoEntry: false })?.ino !== this.#inode
  }

  /** Stores all of the commands or none. */
  insert(commands: Command[]): void {
    const ids = this.#insert(commands)
    this.#own = { ...this.#own, firstId: this.#own.firstId ?? ids[0], lastId: ids.at(-1) ?? this.#own.lastId }
  }

  /** Newest first, and without what this session stores from now on. */
  query(filter: Filter): Promise<Command[]> {
    return this.#reader.query(filter, this.#own)
  }

  async close(): Promise<void> {
    await this.#reader.close()
    this.#connection.close()
  }
}

/** SQLite gives its side files the main file's mode. */
function makePrivate(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
  try {
    writeFileSync(path, '', { flag: 'wx', mode: 0o600 })
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error
  }
  for (const name of [path, `${path}-wal`, `${path}-shm`]) {
    const file = lstatSync(name, { throwIfNoEntry: false })
    if (!file) continue
    if (!file.isFile()) throw new Error(`${name} is a link or a folder`)
    if (process.geteuid && file.uid !== process.geteuid()) throw new Error(`${name} belongs to another user`)
    if (process.geteuid && file.mode & 0o077) chmodSync(name, file.mode & 0o700)
  }
}

function prepareFile(connection: Sqlite.Database): void {
  const pragma = (text: string) => connection.pragma(text, { simple: true })
  // Nothing is written until the file is known to be empty, or a history that can be read.
  connection.transaction(() => {
    const isEmpty = pragma('schema_version') === 0
    if (!isEmpty && pragma('application_id') !== APPLICATION_ID && !hasHistoryTable(connection)) {
      throw new Error('it is a database of some other program')
    }
    if (hasHistoryTable(connection)) connection.prepare('select 1 from history order by rowid desc limit 1').get()
    if (pragma('user_version') !== 0) throw new Error('its format is newer than this version of arf knows')
  })()

  pragma('journal_mode = wal')
  pragma('synchronous = normal')
  // Writing the id every time shows up a read-only file now, and not at the first command.
  connection
    .transaction(() => {
      connection.exec(CREATE_SCHEMA)
      pragma(`application_id = ${APPLICATION_ID}`)
    })
    .immediate()
}

function hasHistoryTable(connection: Sqlite.Database): boolean {
  return (
    connection.prepare("select 1 from pragma_table_info('history') where name = 'command_line'").get() !== undefined
  )
}

function prepareInsert(connection: Sqlite.Database): (commands: Command[]) => number[] {
  const statement = drizzle(connection)
    .insert(history)
    .values({
      command: sql.placeholder('command'),
      startedAt: sql.placeholder('startedAt'),
      sessionId: sql.placeholder('sessionId'),
      hostname: hostname(),
      cwd: sql.placeholder('cwd'),
      durationMs: sql.placeholder('durationMs'),
      exitStatus: sql.placeholder('exitStatus'),
      moreInfo: sql.placeholder('moreInfo'),
    })
    .prepare()
  const insert = (command: Command) => {
    const moreInfo = command.exitStatus === null ? '{"meta_command":true}' : '{}'
    return Number(statement.run({ ...command, moreInfo }).lastInsertRowid)
  }
  return connection.transaction((commands: Command[]) => commands.map(insert)).immediate
}
