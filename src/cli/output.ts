import { ignoreErrors } from '../debug.js'
import { stringifyJson } from '../jsonrpc/json.js'
import { ArfError } from '../protocol/errors.js'

/** Indented for a person at a terminal, and one line for a program. */
export function formatJson(value: unknown, stream: NodeJS.WriteStream): string {
  return stringifyJson(value, stream.isTTY ? 2 : undefined)
}

export function printJson(value: unknown, stream: NodeJS.WriteStream = process.stdout): Promise<void> {
  return print(`${formatJson(value, stream)}\n`, stream)
}

/** Settles once the operating system has taken the text, so that exiting afterwards loses none of it. */
export function print(text: string | Uint8Array, stream: NodeJS.WritableStream = process.stdout): Promise<void> {
  // The write's callback reports any error. Without a listener, the same error would also crash the process.
  if (stream.listenerCount('error') === 0) ignoreErrors(stream, 'printing')
  return new Promise((resolve, reject) => {
    stream.write(text, (error) => {
      if (error) reject(new ArfError('OUTPUT_ERROR', `Could not write the output: ${error.message}`))
      else resolve()
    })
  })
}
