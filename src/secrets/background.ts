import { once } from 'node:events'
import { Worker } from 'node:worker_threads'

import { logIgnored } from '../debug.js'
import { threadScript } from '../native/installation.js'
import { maskAndList, type Masked } from './mask.js'

/** Code of this many characters is masked in about the time that a thread takes to start. */
const LONGEST_IN_PLACE = 128 * 1024

/** As `maskSecrets`, but long code is masked on a thread, so that an interrupt doesn't have to wait for it. */
export async function maskWithoutBlocking(code: string): Promise<string> {
  return (await searchWithoutBlocking(code)).masked
}

/** The same, with the secrets that were found. */
export async function searchWithoutBlocking(code: string): Promise<Masked> {
  if (code.length <= LONGEST_IN_PLACE) return maskAndList(code)
  try {
    const thread = new Worker(threadScript('mask'), { workerData: code, execArgv: [] })
    const [result] = await once(thread, 'message')
    return result as Masked
  } catch (error) {
    // A process that is out of descriptors can start no thread, and the command must still be recorded.
    logIgnored('masking secrets on a thread', error)
    return maskAndList(code)
  }
}
