import { chmodSync, lstatSync, mkdirSync, statSync, writeFileSync } from 'node:fs'
import { hostname } from 'node:os'
import { dirname } from 'node:path'

import { type Param, type Placeholder, sql } from 'drizzle-orm'
import { drizzle } from 'drizzle-orm/sqlite-proxy'

import { filesOfDatabase } from '../sqlite-files.js'
import { type Command, type Filter, writeMoreInfo } from './command.js'
import { Connection } from './connection.js'
import { type OwnRows, Reader } from './reader.js'
import { APPLICATION_ID, CREATE_SCHEMA, history } from './schema.js'

const INSERT = buildInsert()
/** Each command writes six whole pages to the log before it is answered, so a new file has small ones. */
const PAGE_BYTES = 1024
/** A log of this size is moved into the file, which waits for the disk. */
const LOG_BYTES = 4 * 1024 * 1024

/** One session's access to a history file. It never waits for a lock: it throws `SQLITE_BUSY`. */
export class Database {
  readonly #path: string
  readonly #connection: Connection
  readonly #reader: Reader
  readonly #inode: number
  readonly #hostname = hostname()
  #own: OwnRows

  constructor(path: string, sessionId: bigint) {
    this.#connection = openHistory(path, 0)
    this.#path = path
    this.#inode = statSync(path).ino
    this.#reader = new Reader(path)
    this.#own = { sessionId, firstId: undefined, lastId: 0 }
  }

  /** Whether the file has been deleted or replaced, so that what is stored here would be lost. */
  get isOrphaned(): boolean {
    return statSync(this.#path, { throwIfNoEntry: false })?.ino !== this.#inode
  }

  /** Stores all of the commands or none. */
  insert(commands: Command[]): void {
    const insertOne = (command: Command) => {
      const row = { hostname: this.#hostname, moreInfo: writeMoreInfo(command), ...command }
      return this.#connection.run(
        INSERT.sql,
        INSERT.fields.map((field) => row[field]),
      )
    }
    const ids = this.#connection.transaction('deferred', () => commands.map(insertOne))
    const { sessionId, firstId = ids[0], lastId } = this.#own
    this.#own = { sessionId, firstId, lastId: ids.at(-1) ?? lastId }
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

/** Opens a history file for writing, having made it if need be. */
export function openHistory(path: string, lockWaitMs?: number): Connection {
  makePrivate(path)
  const connection = new Connection(path, { lockWaitMs })
  try {
    prepareFile(connection)
    return connection
  } catch (error) {
    connection.close()
    throw error
  }
}

/** Makes the file private before SQLite opens it, since SQLite gives the files beside it the same mode. */
function makePrivate(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
  try {
    writeFileSync(path, '', { flag: 'wx', mode: 0o600 })
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error
  }
  for (const name of filesOfDatabase(path)) {
    const file = lstatSync(name, { throwIfNoEntry: false })
    if (!file) continue
    if (!file.isFile()) throw new Error(`${name} is a link or a folder`)
    if (process.geteuid && file.uid !== process.geteuid()) throw new Error(`${name} belongs to another user`)
    if (process.geteuid && file.mode & 0o077) chmodSync(name, file.mode & 0o700)
  }
}

function prepareFile(connection: Connection): void {
  // Nothing is written until the file is known to be empty, or a history that can be read.
  connection.transaction('deferred', () => {
    const isEmpty = connection.value('pragma schema_version') === 0n
    const hasTable = connection.rows('pragma table_info(history)').some(([, name]) => name === 'command_line')
    if (!isEmpty && !hasTable && Number(connection.value('pragma application_id')) !== APPLICATION_ID) {
      throw new Error('it is a database of some other program')
    }
    if (hasTable) connection.value('select 1 from history order by rowid desc limit 1')
    if (connection.value('pragma user_version') !== 0n) {
      throw new Error('its format is newer than this version of arf knows')
    }
  })

  connection.exec(`pragma page_size = ${PAGE_BYTES}; pragma journal_mode = wal; pragma synchronous = normal`)
  connection.exec(`pragma wal_autocheckpoint = ${LOG_BYTES / Number(connection.value('pragma page_size'))}`)
  // The application id is written every time, so that a read-only file fails now and not at the first command.
  connection.transaction('immediate', () =>
    connection.exec(`${CREATE_SCHEMA} pragma application_id = ${APPLICATION_ID}`),
  )
}

/** drizzle only writes the SQL here, and runs nothing. `fields` names its parameters, in order. */
function buildInsert(): { sql: string; fields: (keyof Command | 'hostname' | 'moreInfo')[] } {
  const query = drizzle(() => Promise.reject(new Error('this drizzle has no connection')))
    .insert(history)
    .values({
      command: sql.placeholder('command'),
      startedAt: sql.placeholder('startedAt'),
      sessionId: sql.placeholder('sessionId'),
      hostname: sql.placeholder('hostname'),
      cwd: sql.placeholder('cwd'),
      durationMs: sql.placeholder('durationMs'),
      exitStatus: sql.placeholder('exitStatus'),
      moreInfo: sql.placeholder('moreInfo'),
    })
    .toSQL()
  return {
    sql: query.sql,
    fields: (query.params as Param<Placeholder<keyof Command>>[]).map(({ value }) => value.name),
  }
}
