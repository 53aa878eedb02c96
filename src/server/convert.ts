import { once } from 'node:events'
import { Worker } from 'node:worker_threads'

import { Serialized } from '../data/serialize.js'
import { ignoring } from '../debug.js'
import type { ErrorObject } from '../jsonrpc/envelope.js'
import { threadScript } from '../native/installation.js'
import { ArfError, fromWire } from '../protocol/errors.js'
import type { conversions } from './conversions.js'

type Conversions = typeof conversions

/** The slowest conversion of this many bytes takes about as long as starting a thread. */
export const LARGEST_IN_PLACE = 128 * 1024
/** The same, for the table that compressed Arrow stands for. */
const LARGEST_TABLE_IN_PLACE = 4 * 1024 * 1024

/** Settles when the last queued conversion ends. Only one thread runs at a time, which bounds the memory in use. */
let queueEnd: Promise<unknown> = Promise.resolve()

/**
 * Runs a conversion, on a thread if the data is large, so that it neither blocks other clients nor ends the server by running
 * out of memory. The pieces may be transferred to the thread, so the caller must not use them again.
 */
export async function convert<Name extends keyof Conversions>(
  name: Name,
  pieces: Uint8Array[],
  options?: object,
): Promise<ReturnType<Conversions[Name]>> {
  type Result = ReturnType<Conversions[Name]>
  if (new Serialized(pieces).size <= LARGEST_IN_PLACE) {
    const { conversions } = await import('./conversions.js')
    if (name !== 'fromArrow') return conversions[name](pieces, options) as Result
    const table = conversions.fromArrow(pieces, { ...options, mostBytes: LARGEST_TABLE_IN_PLACE })
    if (table.length > 0) return table as Result
  }
  const conversion = queueEnd.then(() => onThread(name, pieces, options))
  queueEnd = conversion.catch(ignoring('converting data on a thread'))
  return conversion as Promise<Result>
}

async function onThread(name: string, pieces: Uint8Array[], options?: object): Promise<unknown> {
  // Node shares one buffer among small pieces, and a request's body belongs to the addon. Those are copied.
  const whole = pieces.length > 1 ? pieces.filter(({ length, buffer }) => length === buffer.byteLength) : []
  const transferList = whole.map(({ buffer }) => buffer as ArrayBuffer)
  const thread = new Worker(threadScript('conversion'), {
    workerData: { name, pieces, options },
    transferList,
    execArgv: [],
  })
  const [{ result, error }] = (await once(thread, 'message').catch((cause: NodeJS.ErrnoException) => {
    if (cause.code !== 'ERR_WORKER_OUT_OF_MEMORY') throw cause
    throw new ArfError(
      'OUTPUT_TOO_LARGE',
      "Converting the value needs more than Node's heap, a limit that --max-old-space-size raises",
    )
  })) as [{ result?: unknown; error?: ErrorObject }]
  if (error) throw fromWire(error)
  return result
}
