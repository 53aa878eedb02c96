// The thread that runs a `Reader`'s SQL.
import { parentPort, workerData } from 'node:worker_threads'

import { maskSecrets } from '../secrets/mask.js'
import { COMMAND_OVERHEAD } from './command.js'
import { Connection } from './connection.js'

export interface Question {
  text: string
  params: unknown[]
}

export type Answer = { type: 'rows'; rows: unknown[][] } | { type: 'tooLarge' } | { type: 'failed'; message: string }

const { path, mostBytes } = workerData as { path: string; mostBytes: number }
const connection = new Connection(path, { isReadOnly: true, lockWaitMs: 2000 })
/** The size of the answer so far. */
let bytes = 0

// Other programs share the file and may have stored secrets in it, so commands are masked on the way out too.
connection.define('masked', maskSecrets)
// The rows arrive all at once, so this is where a query is stopped before it takes too much memory.
connection.define('served', (command) => {
  bytes += COMMAND_OVERHEAD + command.length
  if (bytes > mostBytes) throw new RangeError('the answer is too large')
  return maskSecrets(command)
})

parentPort?.on('message', (question: Question) => parentPort?.postMessage(answer(question)))

function answer({ text, params }: Question): Answer {
  bytes = 0
  try {
    return { type: 'rows', rows: connection.rows(text, params) }
  } catch (error) {
    return bytes > mostBytes ? { type: 'tooLarge' } : { type: 'failed', message: (error as Error).message }
  }
}
