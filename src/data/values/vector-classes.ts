// The kinds of `RVector` that have views. Each read of a view is a new array that is made as it is used; see `lazyArray`.
import { type ArrowOptions, readArrow } from '../arrow/read.js'
import { Room } from '../arrow/room.js'
import { needsInteger64 } from '../integer64.js'
import { mapItems } from '../map-items.js'
import { toRZone } from '../time-zone.js'
import { ROW_NAME, attributeItems } from './attributes.js'
import { cellsOf, rowsOf } from './cells.js'
import type { Column, ColumnType, TableColumn } from './column.js'
import { columnsOf } from './columns.js'
import { dateAt, dayAt, itemReader, labelAt } from './items.js'
import { lazyArray } from './lazy-array.js'
import { columnsFromRows, show, toDays } from './row-columns.js'
import {
  type Cell,
  hasOnlyFields,
  isArray,
  type RItems,
  type RType,
  type RValue,
  RVector,
  type Scalar,
  type Typed,
  typed,
  type Unboxed,
} from './values.js'

type Numbers = Float64Array | Int32Array | (number | null)[]

/** `values` are the codes, which count from 1. */
export class Factor extends RVector<Numbers> {
  /** Without `levels`, they are the labels in the order in which they first appear. */
  static from(
    labels: readonly (string | null)[],
    { levels, ordered }: { levels?: readonly string[]; ordered?: boolean } = {},
  ): Factor {
    assertArray(labels, 'The labels')
    if (levels !== undefined) assertArray(levels, 'The levels')
    const known = levels ?? [...new Set(labels)].filter((label) => label !== null)
    const codes = new Map(known.map((level, index) => [level, index + 1]))
    if (codes.size < known.length) throw new RangeError('The levels must be distinct')
    const toCode = (label: string) => {
      const code = codes.get(label)
      if (code === undefined) throw new RangeError(`${JSON.stringify(label)} is not one of the levels`)
      return code
    }
    const values = mapItems(labels, (label) => (label === null ? null : toCode(label)))
    return new Factor(Object.assign(values, { rType: 'integer' }), {
      levels: typed('character', known),
      class: ordered ? ['ordered', 'factor'] : ['factor'],
    })
  }

  get levels(): string[] {
    return attributeItems(this, 'levels') ?? []
  }

  get labels(): (string | null)[] {
    return lazyArray(this.values.length, (index) => labelAt(this, index))
  }
}

/** R's Date. `values` are days since 1970. */
export class Dates extends RVector<Numbers> {
  /** Takes days as YYYY-MM-DD. */
  static from(days: readonly (string | null)[]): Dates {
    assertArray(days, 'The days')
    const items = Array.from(days, (day) => (day === null ? null : toDays(day)))
    if (items.includes(undefined))
      throw new RangeError(`${show(days[items.indexOf(undefined)])} is not a day as YYYY-MM-DD`)
    return fromColumn({ type: 'date', items }) as Dates
  }

  /** As YYYY-MM-DD. A day that isn't finite is null. */
  get days(): (string | null)[] {
    return lazyArray(this.values.length, (index) => dayAt(this, index))
  }
}

/** R's POSIXct. `values` are seconds since 1970. */
export class DateTimes extends RVector<Numbers> {
  /** `timeZone` is a zone as R takes it, or an ISO 8601 offset such as `+02:00`. */
  static from(dates: readonly (Date | null)[], timeZone = 'UTC'): DateTimes {
    assertArray(dates, 'The dates')
    const toSeconds = (date: Date) => {
      if (typeof date?.getTime !== 'function')
        throw new TypeError(`Each item must be a Date or null, not ${show(date)}`)
      if (Number.isNaN(date.getTime())) throw new RangeError('An invalid Date has no time; use null for NA')
      return date.getTime() / 1000
    }
    const items = Array.from(dates, (date) => (date === null ? null : toSeconds(date)))
    return fromColumn({ type: 'datetime', items, timeZone }) as DateTimes
  }

  /** Rounded to the millisecond. A time that isn't finite is null. */
  get dates(): (Date | null)[] {
    return lazyArray(this.values.length, (index) => dateAt(this, index))
  }
}

/** `values` go down each column in turn. */
export class Matrix extends RVector {
  static from(rows: readonly (readonly (Scalar | null)[])[]): Matrix {
    assertArray(rows, 'The rows')
    const given = Array.from(rows)
    for (const row of given) assertArray(row, 'Each row')
    const width = given[0]?.length ?? 0
    if (given.some((row) => row.length !== width)) throw new RangeError('The rows differ in length')
    const values = Array.from({ length: width }, (_, column) => given.map((row) => row[column] ?? null)).flat()
    return new Matrix(values.length > 0 ? (values as RItems) : new Float64Array(), {
      dim: Int32Array.of(given.length, width),
    })
  }

  get dim(): [rows: number, columns: number] {
    const dim = attributeItems<Int32Array>(this, 'dim')
    return [dim?.[0] ?? 0, dim?.[1] ?? 0]
  }

  /** @throws {TypeError} for a class, such as `Surv` or `difftime`, whose items mean nothing without it. */
  get rows(): Unboxed[][] {
    const [height, width] = this.dim
    const read = itemReader(this)
    if (!read)
      throw new TypeError(
        `A matrix of class ${this.classes[0]} has no plain rows; use \`values\`, or unclass() it in R`,
      )
    return lazyArray(height, (row) => lazyArray(width, (column) => read(column * height + row) as Unboxed))
  }
}

/** `values` are the columns. Tibbles and data.tables are data frames too. */
export class DataFrame extends RVector<RValue[]> {
  /** A column of bigints becomes doubles if all are within ±2^53, unless `get` returned it or `typed` names its type. */
  static from<Columns extends { readonly [Name in keyof Columns]: RValue | BigUint64Array | readonly (Date | null)[] }>(
    columns: Columns & object,
  ): DataFrame {
    if (!hasOnlyFields(columns))
      throw new TypeError(`DataFrame.from takes an object of columns, such as { a: [1, 2] }, not ${show(columns)}`)
    const entries = Object.entries(columns).map(([name, column]) => [name, toColumn(column, name)] as const)
    const [height = 0, ...others] = new Set(entries.map(([name, column]) => cellsOf(column, name).height))
    if (others.length > 0) throw new RangeError('The columns differ in length')
    return frameOf(entries, height)
  }

  /**
   * A key that a row lacks is NA. Without a type, a column takes that of its first item.
   * @throws {TypeError} that names the row and column of an item that doesn't fit.
   */
  static fromRows<Row extends object>(
    rows: readonly Row[],
    options: { types?: { readonly [Name in keyof Row]?: ColumnType } } = {},
  ): DataFrame {
    assertArray(rows, 'The rows')
    assertOnlyOptions(options, ['types'], 'DataFrame.fromRows')
    const columns = [...columnsFromRows(rows, options.types ?? {})]
    return frameOf(
      columns.map(([name, column]) => [name, fromColumn(column)]),
      rows.length,
    )
  }

  /**
   * Reads Arrow IPC, as a stream or a file, compressed or not.
   * @throws {TypeError} for other bytes, or a column that has no mapping.
   * @throws {RangeError} if the table would be too large.
   */
  static fromArrow(bytes: Uint8Array, options: ArrowOptions = {}): DataFrame {
    assertOnlyOptions(options, ['columns', 'int64'], 'DataFrame.fromArrow')
    return frameFromArrow(bytes, options, new Room())
  }

  /** The columns themselves, under names made unique as R would. `names` has the original ones. */
  get columns(): Readonly<Record<string, RValue>> {
    return columnsOf(this)
  }

  /**
   * A copy of the rows, with the keys of `columns`. Factors appear as labels, days as YYYY-MM-DD, and times as `Date`s.
   * A cell of a class that arf doesn't know is an `RVector` of that class.
   * @throws {TypeError} if a column doesn't have one item for each row.
   */
  get rows(): Record<string, Cell>[] {
    const { height, at } = rowsOf(this)
    return lazyArray(height, at)
  }
}

export function frameFromArrow(bytes: Uint8Array, options: ArrowOptions, room: Room): DataFrame {
  return fromTable(readArrow(bytes, options, room, fromColumn))
}

function fromTable({ fields, height }: TableColumn): DataFrame {
  const [name, first] = fields[0] ?? []
  const names = name === ROW_NAME && first?.type === 'character' ? first.items : undefined
  const areRowNames = names && !names.includes(null) && new Set(names).size === height
  const frame = frameOf(
    fields.slice(areRowNames ? 1 : 0).map(([name, column]) => [name, fromColumn(column)]),
    height,
  )
  if (areRowNames) frame.attributes['row.names'] = typed('character', names as string[])
  return frame
}

function frameOf(entries: (readonly [string, RValue])[], height: number): DataFrame {
  const [names, columns] = [entries.map(([name]) => name), entries.map(([, column]) => column)]
  return new DataFrame(typed('list', columns), {
    names: typed('character', names),
    class: ['data.frame'],
    // R's short form of the row numbers.
    'row.names': typed('integer', height > 0 ? [null, -height] : []),
  })
}

function fromColumn(column: Column): RValue {
  const { attributes } = column
  if (column.type === 'table') {
    if (!attributes) return fromTable(column)
    const fields = typed(
      'list',
      column.fields.map(([, field]) => fromColumn(field)),
    )
    return new RVector(fields, {
      ...attributes,
      names: typed(
        'character',
        column.fields.map(([name]) => name),
      ),
    })
  }
  const { type, items, levels = [], isOrdered, timeZone = 'UTC' } = column
  const as = (rType: RType) => {
    ;(items as Typed<unknown>).rType = rType
    return items as (number | null)[]
  }
  switch (type) {
    case 'factor':
      return new Factor(as('integer'), {
        levels: typed('character', levels),
        class: isOrdered ? ['ordered', 'factor'] : ['factor'],
      })
    case 'date':
      return new Dates(as('double'), { class: ['Date'] })
    case 'datetime':
      return new DateTimes(as('double'), { class: ['POSIXct', 'POSIXt'], tzone: [toRZone(timeZone)] })
    case 'duration':
    case 'clock':
      return new RVector(as('double'), {
        class: type === 'clock' ? ['hms', 'difftime'] : ['difftime'],
        units: ['secs'],
      })
    default:
      return attributes ? new RVector(as(type), { ...attributes }) : as(type)
  }
}

export function isDates(value: unknown): value is (Date | null)[] {
  return (
    Array.isArray(value) &&
    value.find((item) => item !== null) instanceof Date &&
    value.every((item) => item === null || item instanceof Date)
  )
}

function toColumn(column: unknown, name: string): RValue {
  if (isDates(column)) return DateTimes.from(column)
  if (isUntypedBigints(column)) {
    if (!needsInteger64(column))
      return fromColumn({ type: 'double', items: mapItems(column, (item) => (item === null ? null : Number(item))) })
    return column instanceof BigInt64Array ? column : (typed('integer64', column) as RItems)
  }
  // `get` gives a named list as an object, but never with a scalar in it. An object with scalars is a row, not a column.
  const isNamedList = hasOnlyFields(column) && Object.values(column).every((field) => typeof field === 'object')
  if (isArray(column) || column instanceof RVector || isNamedList) return column as RValue
  throw new TypeError(`The column ${JSON.stringify(name)} must be an array, not ${show(column)}`)
}

/** Whether an array has bigints, with only numbers or nulls among them, and does not name its R type. */
function isUntypedBigints(column: unknown): column is readonly (bigint | number | null)[] {
  if (!isArray(column) || 'rType' in column) return false
  if (!Array.isArray(column)) return column instanceof BigInt64Array || column instanceof BigUint64Array
  let hasBigint = false
  for (const item of column as unknown[]) {
    if (typeof item === 'bigint') hasBigint = true
    else if (typeof item !== 'number' && item !== null) return false
  }
  return hasBigint
}

function assertOnlyOptions(options: object, known: string[], method: string): void {
  const unknown = Object.keys(options).find((name) => !known.includes(name))
  if (unknown) throw new TypeError(`${method} has no option ${unknown}, only ${known.join(' and ')}`)
}

function assertArray(value: unknown, what: string): void {
  if (!isArray(value)) throw new TypeError(`${what} must be an array, not ${show(value)}`)
}
