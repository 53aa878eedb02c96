import { Worker } from 'node:worker_threads'

import { and, desc, eq, gt, gte, inArray, isNull, lte, ne, or, type SQL, sql } from 'drizzle-orm'
import { drizzle } from 'drizzle-orm/sqlite-proxy'

import { threadScript } from '../native/installation.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import { type Deferred, deferred } from '../deferred.js'
import { type Command, type Filter, readAuthor } from './command.js'
import type { Answer, Question } from './reader-thread.js'
import { history } from './schema.js'

/** The rows that this session has stored. There is no index on `session_id`, so their ids narrow the search. */
export interface OwnRows {
  sessionId: bigint
  firstId: number | undefined
  lastId: number
}

/**
 * If `since` matches at most this many rows, the time index finds them fastest. With more, a scan from the newest id
 * soon finds enough of them.
 */
const FEW_ROWS = 5000
/** The thread's memory is given back after this long without a query. */
const IDLE_MS = 60_000

/**
 * Runs queries on a thread of their own, so that a long one holds up nothing else. The thread keeps a statement for
 * each SQL text, so a query's values must be parameters. It also defines the SQL functions `masked` and `served`.
 */
export class Reader {
  readonly #path: string
  readonly #db = drizzle(async (text, params) => ({ rows: await this.#ask({ text, params }) }))
  readonly #waiting: Deferred<unknown[][]>[] = []
  #thread: Worker | undefined
  #idle: NodeJS.Timeout | undefined

  constructor(path: string) {
    this.#path = path
  }

  async query({ limit, allSessions, cwd, grep, since }: Filter, own: OwnRows): Promise<Command[]> {
    const { id, command, startedAt, sessionId, durationMs, exitStatus } = history
    if (!allSessions && own.firstId === undefined) return []
    const conditions = [
      allSessions
        ? or(isNull(sessionId), ne(sessionId, own.sessionId), lte(id, own.lastId))
        : and(eq(sessionId, own.sessionId), gt(id, (own.firstId ?? 0) - 1), lte(id, own.lastId)),
      cwd === undefined ? undefined : eq(history.cwd, cwd),
      grep === undefined ? undefined : contains(grep),
      since === undefined ? undefined : await this.#startedSince(since),
    ]
    const rows = await this.#db
      .select({
        command: sql<string>`served(${command})`,
        startedAt,
        sessionId,
        cwd: history.cwd,
        durationMs,
        exitStatus,
        moreInfo: history.moreInfo,
      })
      .from(history)
      .where(and(...conditions))
      .orderBy(desc(id))
      .limit(limit)
    return rows.map(({ moreInfo, ...row }) => ({ ...row, author: readAuthor(moreInfo) }))
  }

  async close(): Promise<void> {
    const thread = this.#thread
    this.#thread = undefined
    clearTimeout(this.#idle)
    for (const answer of this.#waiting.splice(0)) answer.reject(new Error('the history was closed'))
    await thread?.terminate()
  }

  /** SQLite can't tell whether the time index or the order of ids will be quicker, so this counts first. */
  async #startedSince(since: number): Promise<SQL> {
    const recent = () => this.#db.select({ id: history.id }).from(history).where(gte(history.startedAt, since))
    const areMany = (await recent().limit(1).offset(FEW_ROWS)).length > 0
    // The plus sign keeps SQLite from using the index.
    return areMany ? sql`+${history.startedAt} >= ${since}` : inArray(history.id, recent())
  }

  #ask(question: Question): Promise<unknown[][]> {
    const answer = deferred<unknown[][]>()
    this.#waiting.push(answer)
    clearTimeout(this.#idle)
    this.#thread ??= this.#startThread()
    this.#thread.ref()
    this.#thread.postMessage(question)
    return answer.promise
  }

  #startThread(): Worker {
    const workerData = { path: this.#path, mostBytes: limits.outputBytes }
    const thread = new Worker(threadScript('reader'), { workerData, execArgv: [] })
    thread.on('message', (answer: Answer) => {
      const waiting = this.#waiting.shift()
      if (answer.type === 'rows') waiting?.resolve(answer.rows)
      else if (answer.type === 'failed') waiting?.reject(new Error(answer.message))
      else
        waiting?.reject(
          new ArfError('OUTPUT_TOO_LARGE', `The entries are more than ${limits.outputBytes} bytes: ask for fewer`),
        )
      if (this.#waiting.length > 0) return
      thread.unref()
      this.#idle = setTimeout(() => void this.close(), IDLE_MS).unref()
    })
    thread.on('error', (error) => {
      this.#thread = undefined
      for (const answer of this.#waiting.splice(0)) answer.reject(error)
    })
    return thread
  }
}

/**
 * Searches the masked command, since matches inside a secret would let a client guess it letter by letter. The first
 * test, on the stored text, only saves masking every row.
 */
function contains(text: string): SQL {
  return sql`instr(${history.command}, ${text}) > 0 and instr(masked(${history.command}), ${text}) > 0`
}
