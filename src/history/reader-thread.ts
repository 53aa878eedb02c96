// The thread that runs a `Reader`'s SQL.
import { parentPort, workerData } from 'node:worker_threads'

import Sqlite from 'better-sqlite3'

import { COMMAND_OVERHEAD } from './command.js'

export interface Question {
  text: string
  params: unknown[]
}

export type Answer = { type: 'rows'; rows: unknown[][] } | { type: 'tooLarge' } | { type: 'failed'; message: string }

const { path, mostBytes } = workerData as { path: string; mostBytes: number }
const connection = new Sqlite(path, { readonly: true, timeout: 2000 }).defaultSafeIntegers()

parentPort?.on('message', (question: Question) => parentPort?.postMessage(answer(question)))

function answer({ text, params }: Question): Answer {
  try {
    const rows = []
    let bytes = 0
    for (const row of connection.prepare<unknown[], unknown[]>(text).raw().iterate(params)) {
      bytes += COMMAND_OVERHEAD + String(row[0]).length
      if (bytes > mostBytes) return { type: 'tooLarge' }
      rows.push(row)
    }
    return { type: 'rows', rows }
  } catch (error) {
    return { type: 'failed', message: (error as Error).message }
  }
}
