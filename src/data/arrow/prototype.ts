// A prototype is an R vector with a column's attributes and no items, as `serialize(ascii = TRUE)` writes it: one token on each
// line. R's own `unserialize()` is not safe for a stranger's bytes, so this reads it, and takes only plain vectors.
// See `WriteItem()` and `OutString()` in R's src/main/serialize.c.
import { flags, types } from '../format.js'
import { type RItems, type RType, type RValue, RVector, type Typed, typed } from '../values/values.js'

const ESCAPES: Record<string, string> = { n: '\n', t: '\t', v: '\v', b: '\b', r: '\r', f: '\f', a: '\x07' }
const NUMBERS: Record<string, number | null> = { NA: null, Inf: Infinity, '-Inf': -Infinity }

/** Throws for any other text. */
export function readPrototype(text: string): { type: RType; attributes: Record<string, RValue> } {
  const lines = text.split('\n').values()
  const symbols: string[] = []
  const line = (): string => lines.next().value ?? fail()
  const number = (token = line()) => (Object.hasOwn(NUMBERS, token) ? (NUMBERS[token] ?? null) : Number(token))
  const integer = () => Number(line())

  function string(): string | null {
    const head = integer()
    if (integer() === -1) return null
    const bytes = line().replace(/\\([0-7]{3}|.)/g, (_, code: string) =>
      code.length === 3 ? String.fromCharCode(parseInt(code, 8)) : (ESCAPES[code] ?? code),
    )
    return head & flags.latin1 ? bytes : Buffer.from(bytes, 'latin1').toString()
  }

  function symbol(): string {
    const head = integer()
    if ((head & 0xff) === types.reference) return symbols[(head >>> 8) - 1] ?? fail()
    return symbols[symbols.push(string() ?? fail()) - 1] as string
  }

  const readers: Record<number, [RType, () => unknown]> = {
    [types.logical]: ['logical', (item = number()) => (item === null ? null : item !== 0)],
    [types.integer]: ['integer', number],
    [types.double]: ['double', number],
    [types.character]: ['character', string],
    [types.list]: ['list', object],
  }

  function object(): RValue {
    const head = integer()
    if ((head & 0xff) === types.null) return null
    const [type, readItem] = readers[head & 0xff] ?? fail()
    const values = typed(type, []) as unknown[]
    for (let count = integer(); count > 0; count--) values.push(readItem())
    if (!(head & flags.attributes)) return values as RItems
    const attributes: [string, RValue][] = []
    while ((integer() & 0xff) === types.pairlist) attributes.push([symbol(), object()])
    return new RVector(values as RItems, Object.fromEntries(attributes))
  }

  if (line() !== 'A') fail()
  // The format's version and two of R's. Version 3 then names an encoding, with the length of the name.
  for (let count = integer() === 3 ? 4 : 2; count > 0; count--) line()
  const prototype = object()
  if (!(prototype instanceof RVector)) return fail()
  return { type: (prototype.values as Typed<never>).rType, attributes: prototype.attributes }
}

function fail(): never {
  throw new Error('it is not a plain vector with attributes')
}
