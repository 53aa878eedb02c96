import type { Column as ArrowColumn, DataType } from '@uwdata/flechette'

import type { Column } from '../values/row-columns.js'
import { flechette } from './library.js'

/** Reads Arrow IPC, as a stream or a file. */
export function readArrow(bytes: Uint8Array): [name: string, Column][] {
  if (!(bytes instanceof Uint8Array)) throw new TypeError('Arrow IPC must be given as a Uint8Array')
  let table
  try {
    // The library views the bytes in place, which needs them to start at a multiple of eight.
    table = flechette().tableFromIPC(bytes.byteOffset % 8 === 0 ? bytes : new Uint8Array(bytes), { useBigInt: true })
  } catch (cause) {
    throw new TypeError(`The bytes are not whole, uncompressed Arrow IPC: ${(cause as Error).message}`, { cause })
  }
  if (table.numCols === 0) throw new TypeError('The bytes are not Arrow IPC with any column')
  return table.schema.fields.map(({ name, type }, index) => [name, readColumn(name, type, table.getChildAt(index))])
}

function readColumn(name: string, type: DataType, column: ArrowColumn<unknown>): Column {
  const { Type, DateUnit } = flechette()
  const items = () => Array.from(column, (item) => item ?? null)
  const counted = (perUnit: number) => storedNumbers(column, perUnit)
  switch (type.typeId) {
    case Type.Null:
    case Type.Bool:
      return { type: 'logical', items: items() }
    case Type.Int: {
      if (type.bitWidth === 64) return { type: 'integer64', items: items() }
      // R's integers stop one short of Arrow's.
      const numbers = items() as (number | null)[]
      return { type: numbers.every((item) => Math.abs(item ?? 0) < 2 ** 31) ? 'integer' : 'double', items: numbers }
    }
    case Type.Float:
    case Type.Decimal:
      return { type: 'double', items: items() }
    case Type.Utf8:
    case Type.LargeUtf8:
    case Type.Utf8View:
      return { type: 'character', items: items() }
    case Type.Dictionary: {
      const levels = column.data.flatMap((batch) => [
        ...(batch as unknown as { dictionary: Iterable<unknown> }).dictionary,
      ])
      if (![Type.Utf8, Type.LargeUtf8, Type.Utf8View].some((id) => id === type.dictionary.typeId)) break
      return {
        type: 'factor',
        items: items(),
        levels: [...new Set(levels)].filter((level) => typeof level === 'string'),
        isOrdered: type.ordered,
      }
    }
    case Type.Date:
      return { type: 'date', items: counted(type.unit === DateUnit.DAY ? 1 : 86_400_000) }
    case Type.Timestamp:
      return { type: 'datetime', items: counted(1000 ** type.unit), timeZone: toRZone(type.timezone) }
    case Type.Duration:
      return { type: 'duration', items: counted(1000 ** type.unit) }
    case Type.Time:
      return { type: 'clock', items: counted(1000 ** type.unit) }
  }
  const kind = Object.entries(Type).find(([, id]) => id === type.typeId)?.[0]
  throw new TypeError(`The column ${JSON.stringify(name)} has the Arrow type ${kind}, which has no mapping`)
}

/** The library's own reading would round to the millisecond. */
function storedNumbers({ data }: ArrowColumn<unknown>, perUnit: number): (number | null)[] {
  return data.flatMap((batch) =>
    Array.from({ length: batch.length }, (_, index) =>
      batch.nullCount === 0 || batch.isValid(index) ? Number((batch.values as BigInt64Array)[index]) / perUnit : null,
    ),
  )
}

/** R would read an offset such as +02:00 as no zone at all. POSIX writes one with the opposite sign. */
function toRZone(zone: string | null): string {
  const [, sign, hours, minutes] = /^([+-])(\d\d):(\d\d)$/.exec(zone ?? '') ?? []
  return sign ? `<${sign}${hours}${minutes}>${sign === '+' ? '-' : '+'}${hours}:${minutes}` : zone || 'UTC'
}
