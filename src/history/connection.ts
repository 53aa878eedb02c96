// This is the only file that uses better-sqlite3, because none of the driver's objects may ever become garbage. When
// version 12 of the driver is built with the headers of Node 24.19, collecting a database, a statement or an iterator aborts the
// process, even after `close()`: https://github.com/nodejs/node/issues/65446
//
// So every such object is kept for the life of its thread, and is used again so that their number stays small. The
// driver's `pragma()` and `iterate()` make a new object at each call, and must not be used. Nor may drizzle be given
// the driver, since it prepares a new statement for each query.
import type Sqlite from 'better-sqlite3'

import { loadDriver } from './driver.js'

const kept: Connection[] = []

/** A connection that lasts as long as its thread. Each SQL text is prepared once, so values must go in `params`. */
export class Connection {
  readonly #driver: Sqlite.Database
  readonly #statements = new Map<string, Sqlite.Statement>()

  constructor(path: string, options: Sqlite.Options) {
    this.#driver = new (loadDriver())(path, options).defaultSafeIntegers()
    kept.push(this)
  }

  /** Runs any number of statements that have no parameters. */
  exec(text: string): void {
    this.#driver.exec(text)
  }

  /** Returns the id of the last row that was inserted. */
  run(text: string, params: unknown[]): number {
    return Number(this.#prepare(text).run(params).lastInsertRowid)
  }

  /** Each row is an array of its columns, with integers as bigints. */
  rows(text: string, params: unknown[] = []): unknown[][] {
    return this.#prepare(text).raw().all(params) as unknown[][]
  }

  /** The first column of the first row, if there is one. */
  value(text: string): unknown {
    return this.rows(text)[0]?.[0]
  }

  /** Commits what `work` did, or undoes it if `work` throws. */
  transaction<T>(mode: 'deferred' | 'immediate', work: () => T): T {
    this.run(`begin ${mode}`, [])
    try {
      const result = work()
      this.run('commit', [])
      return result
    } catch (error) {
      // After some errors, such as a full disk, SQLite has rolled back already.
      if (this.#driver.inTransaction) this.exec('rollback')
      throw error
    }
  }

  /** Makes a function of one text available to SQL. If it throws, the query stops with that error. */
  define(name: string, body: (text: string) => string): void {
    this.#driver.function(name, (text) => body(String(text)))
  }

  #prepare(text: string): Sqlite.Statement {
    const statement = this.#statements.get(text) ?? this.#driver.prepare(text)
    this.#statements.set(text, statement)
    return statement
  }
}
