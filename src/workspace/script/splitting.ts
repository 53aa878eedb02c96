// Cutting a request's code into statements, at the places that R's parser gives.
import { field, items, numbers, stringField } from '../../data/r-object.js'
import { maskWithoutBlocking } from '../../secrets/background.js'
import { normalizeCode } from '../code.js'
import { type Call, textsIn } from './helper-calls.js'
import type { Statement } from './statement.js'

export type Piece = Pick<Statement, 'code' | 'above' | 'beside' | 'callee' | 'assigns' | 'packages'>

/** Secrets are masked first, so that the script which is checked is the one that is handed over. */
export async function splitCode(call: Call, given: string): Promise<Piece[]> {
  const code = await maskWithoutBlocking(normalizeCode(given))
  const outline = code.replace(/[\u0080-\uffff]/g, (character) => (/\s/.test(character) ? ' ' : 'x'))
  const starts = [0, ...Array.from(code.matchAll(/\n/g), ({ index }) => index + 1)]
  let previousEnd = 0
  return items(await call('split_statements', { code, outline })).map((described) => {
    const [line = 1, column = 1, lastLine = 1, lastColumn = 0] = numbers(field(described, 'place'))
    const [start, end] = [(starts[line - 1] ?? 0) + column - 1, (starts[lastLine - 1] ?? 0) + lastColumn]
    const comments = code.slice(previousEnd, start).match(/#.*/g) ?? []
    const [rest = '', beside = ''] = /^;?([ \t]*#.*)/.exec(code.slice(end, starts[lastLine])) ?? []
    previousEnd = end + rest.length
    return {
      code: code.slice(start, end),
      above: comments.map((comment) => `${comment}\n`).join(''),
      beside,
      callee: stringField(described, 'callee'),
      assigns: textsIn(described, 'assigns'),
      packages: textsIn(described, 'packages'),
    }
  })
}
