import { deferred } from '../deferred.js'
import { countOption, SubprocessError } from './error.js'
import { assertConfirmed, GuardedProcess, type SpawnOptions } from './process.js'
import { deadlineOf, limitWait, type WaitOptions } from './wait.js'

const DEFAULT_TIMEOUT_MS = 5000
const DEFAULT_MAX_OUTPUT_BYTES = 1024 * 1024

export interface CaptureOptions extends SpawnOptions, WaitOptions {
  maxOutputBytes?: number
}

export interface Captured {
  /** Exactly what the child wrote. */
  output: Buffer
  /** The exit code, or 128 plus the number of the signal. `capture` doesn't throw for a status other than 0. */
  status: number
  signal: NodeJS.Signals | null
}

/** Runs a command with no input, to its end. By default it gets 5 s and may write 1 MiB. */
export async function capture(argv: readonly string[], options: CaptureOptions = {}): Promise<Captured> {
  const deadline = deadlineOf(options, DEFAULT_TIMEOUT_MS)
  const limit = countOption('maxOutputBytes', options.maxOutputBytes, DEFAULT_MAX_OUTPUT_BYTES, 0)
  const process = new GuardedProcess(argv, options)
  process.endInput()

  const over = deferred<SubprocessError | undefined>()
  const stopWaiting = limitWait(deadline, options.signal, over.resolve)
  const chunks: Buffer[] = []
  let size = 0
  process.onReady = () => {
    let bytes
    while (size <= limit && (bytes = process.read())) {
      chunks.push(bytes)
      size += bytes.length
    }
    if (size > limit) over.resolve(new SubprocessError('output_too_large', `The output is more than ${limit} bytes`))
    else if (process.hasEnded && (bytes === null || process.receipt().outcome !== 'confirmed')) over.resolve(undefined)
  }

  try {
    const [failure] = await Promise.all([over.promise, process.started])
    await process.close()
    assertConfirmed(process.receipt(), failure)
    if (failure) throw failure
    const { status, signal } = await process.exited
    return { output: Buffer.concat(chunks), status: status as number, signal }
  } finally {
    stopWaiting()
  }
}
