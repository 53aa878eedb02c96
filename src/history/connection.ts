import { type Driver, openDriver, type OpenOptions } from './driver.js'

/** A connection to a SQLite file. Each SQL text is prepared once, so values must go in `params`. */
export class Connection {
  readonly #driver: Driver

  constructor(path: string, options: OpenOptions = {}) {
    this.#driver = openDriver(path, options)
  }

  /** Runs any number of statements that have no parameters. */
  exec(text: string): void {
    this.#driver.exec(text)
  }

  /** Returns the id of the last row that was inserted. */
  run(text: string, params: unknown[]): number {
    return this.#driver.run(text, params)
  }

  /** Each row is an array of its columns, with integers as bigints. */
  rows(text: string, params: unknown[] = []): unknown[][] {
    return this.#driver.rows(text, params)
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
      if (this.#driver.isInTransaction()) this.exec('rollback')
      throw error
    }
  }

  /** Makes a function of one text available to SQL. If it throws, the query stops. */
  define(name: string, body: (text: string) => string): void {
    this.#driver.define(name, (value) => body(String(value)))
  }

  /** Closes the connection once `work` has returned or thrown. */
  closeAfter<T>(work: (connection: Connection) => T): T {
    try {
      return work(this)
    } finally {
      this.close()
    }
  }

  close(): void {
    this.#driver.close()
  }
}
