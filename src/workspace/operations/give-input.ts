import { serialize } from '../../data/serialize.js'
import { normalizeBytes } from '../code.js'
import type { Operation } from './operation.js'
import { traits } from './traits.js'

interface Input {
  /** Whole lines, though the last may lack its line end. A pipe's input ends with none. */
  bytes: Uint8Array
  /** The name of a script that is all there, for its syntax errors. Without one, the bytes are the next from a pipe. */
  name?: string
}

/** Has R's own main loop read code, in an R that only runs a script. R exits at the end of its input. */
export const giveInput: Operation<Input, void> = {
  ...traits.code,
  name: 'giveInput',
  encode({ bytes, name }) {
    const lines = normalizeBytes(bytes)
    const values = bytes.length === 0 || lines.at(-1) === 0x0a ? lines : Buffer.concat([lines, Buffer.from('\n')])
    return {
      operation: name === undefined ? 'pipedInput' : 'wholeInput',
      text: name ?? '',
      argument: serialize({ type: 'raw', values, attributes: new Map() }),
    }
  },
  decode() {},
}
