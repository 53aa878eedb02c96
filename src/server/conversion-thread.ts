// The thread that runs one conversion for `convert`.
import { parentPort, workerData } from 'node:worker_threads'

import { toWire } from '../protocol/errors.js'
import { conversions } from './conversions.js'

const { name, pieces, options } = workerData as {
  name: keyof typeof conversions
  pieces: Uint8Array[]
  options?: object
}
try {
  const result = conversions[name](pieces, options)
  // Copies have buffers of their own, which can be handed over without the other thread doing any work.
  const own = (given: Uint8Array[] = []) => given.map((piece) => new Uint8Array(piece))
  const data = own(Array.isArray(result) ? result : result.data)
  const moved = Array.isArray(result) ? data : { ...result, data: result.data && data }
  parentPort?.postMessage(
    { result: moved },
    data.map(({ buffer }) => buffer),
  )
} catch (error) {
  parentPort?.postMessage({ error: toWire(error) })
}
