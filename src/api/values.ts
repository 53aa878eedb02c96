// R data in JavaScript. docs/data.md has the whole mapping.

export type RType = 'logical' | 'integer' | 'double' | 'character' | 'list'

/** An array that says which R type it is, because its items don't. */
export type Typed<Item> = Item[] & { rType: RType }

/** The items of an R vector. Null is NA or, in a list, NULL. */
export type RItems =
  Float64Array | Int32Array | Uint8Array | (number | null)[] | (string | null)[] | (boolean | null)[] | RValue[]

/** What `get` and `call` return. R has no scalars, so neither has this. */
export type RValue = null | RItems | { [name: string]: RValue } | RVector

/** An `RValue` after `unbox`. */
export type Unboxed = number | string | boolean | RValue | Unboxed[] | { [name: string]: Unboxed }

/** What `set` and `call` take. */
export type RInput =
  number | string | boolean | Date | RValue | readonly RInput[] | { readonly [name: string]: RInput | undefined }

/** Says which R type an array is, as in `typed('integer', [1, null])` or `typed('character', [])`. */
export function typed<Item extends RInput>(rType: RType, items: readonly Item[]): Typed<Item> {
  return Object.assign([...items], { rType })
}

/** An R vector with attributes, held exactly, so that R gets back what it gave. The subclasses only add views. */
export class RVector<Items extends RItems = RItems> {
  readonly values: Items
  readonly attributes: Record<string, RValue>

  constructor(values: Items, attributes: Record<string, RValue>) {
    this.values = values
    this.attributes = attributes
  }

  get names(): (string | null)[] | undefined {
    return this.attributes.names as (string | null)[] | undefined
  }

  get classes(): string[] {
    return (this.attributes.class ?? []) as string[]
  }
}

type Numbers = Float64Array | Int32Array | (number | null)[]

/** `values` are the codes, which count from 1. */
export class Factor extends RVector<Numbers> {
  /** Without `levels`, they are the labels in the order in which they first appear. */
  static from(
    labels: readonly (string | null)[],
    { levels, ordered }: { levels?: readonly string[]; ordered?: boolean } = {},
  ): Factor {
    const known = levels ?? [...new Set(labels)].filter((label) => label !== null)
    const codes = new Map(known.map((level, index) => [level, index + 1]))
    const unknown = labels.find((label) => label !== null && !codes.has(label))
    if (unknown !== undefined) throw new RangeError(`${JSON.stringify(unknown)} is not one of the levels`)
    const values = typed(
      'integer',
      labels.map((label) => (label === null ? null : (codes.get(label) ?? null))),
    )
    return new Factor(values, {
      levels: typed('character', known),
      class: ordered ? ['ordered', 'factor'] : ['factor'],
    })
  }

  get levels(): string[] {
    return this.attributes.levels as string[]
  }

  get labels(): (string | null)[] {
    return Array.from(this.values, (code) => (code === null ? null : (this.levels[code - 1] ?? null)))
  }
}

const DAY_MS = 86_400_000

/** R's Date. `values` are days since 1970. */
export class Dates extends RVector<Numbers> {
  /** Takes days as YYYY-MM-DD. */
  static from(days: readonly (string | null)[]): Dates {
    const toNumber = (day: string) => {
      if (new Date(day).toJSON() !== `${day}T00:00:00.000Z`)
        throw new RangeError(`${JSON.stringify(day)} is not a day as YYYY-MM-DD`)
      return Date.parse(day) / DAY_MS
    }
    return new Dates(
      typed(
        'double',
        days.map((day) => (day === null ? null : toNumber(day))),
      ),
      { class: ['Date'] },
    )
  }

  /** As YYYY-MM-DD. A day that isn't finite is null. */
  get days(): (string | null)[] {
    return Array.from(this.values, (day) => toDate(day, DAY_MS)?.toISOString().split('T')[0] ?? null)
  }
}

/** R's POSIXct. `values` are seconds since 1970. */
export class DateTimes extends RVector<Numbers> {
  static from(dates: readonly (Date | null)[], timeZone = 'UTC'): DateTimes {
    if (dates.some((date) => Number.isNaN(date?.getTime())))
      throw new RangeError('An invalid Date has no time; use null for NA')
    const seconds = typed(
      'double',
      dates.map((date) => date && date.getTime() / 1000),
    )
    return new DateTimes(seconds, { class: ['POSIXct', 'POSIXt'], tzone: [timeZone] })
  }

  /** Rounded to the millisecond. A time that isn't finite is null. */
  get dates(): (Date | null)[] {
    return Array.from(this.values, (seconds) => toDate(seconds, 1000))
  }
}

/** `values` go down each column in turn. */
export class Matrix extends RVector {
  static from(rows: readonly (readonly (number | string | boolean | null)[])[]): Matrix {
    const width = rows[0]?.length ?? 0
    if (rows.some((row) => row.length !== width)) throw new RangeError('The rows differ in length')
    const values = Array.from({ length: width }, (_, column) => rows.map((row) => row[column] ?? null)).flat()
    return new Matrix(values.length > 0 ? (values as RItems) : new Float64Array(), {
      dim: Int32Array.of(rows.length, width),
    })
  }

  get dim(): [rows: number, columns: number] {
    return [...(this.attributes.dim as Int32Array)] as [number, number]
  }

  get rows(): Unboxed[][] {
    const [height, width] = this.dim
    return Array.from({ length: height }, (_, row) =>
      Array.from({ length: width }, (_, column) => this.values[column * height + row] ?? null),
    )
  }
}

export type Cell = Unboxed | Date

/** `values` are the columns. Tibbles and data.tables are data frames too. */
export class DataFrame extends RVector<RValue[]> {
  static from(columns: Record<string, RItems | RVector | readonly (Date | null)[]>): DataFrame {
    const values = Object.values(columns).map((column) =>
      isDates(column) ? DateTimes.from(column) : (column as RItems | RVector),
    )
    const [height = 0, ...others] = new Set(values.map((column) => cellsOf(column).length))
    if (others.length > 0) throw new RangeError('The columns differ in length')
    // R's short form of the row numbers.
    const rowNames = typed('integer', height > 0 ? [null, -height] : [])
    return new DataFrame(typed('list', values), {
      names: typed('character', Object.keys(columns)),
      class: ['data.frame'],
      'row.names': rowNames,
    })
  }

  get columns(): Record<string, RValue> {
    return Object.fromEntries(this.values.map((column, index) => [this.names?.[index], column]))
  }

  /** Factors appear as labels, days as YYYY-MM-DD, and times as `Date`s. */
  get rows(): Record<string, Cell>[] {
    const columns = this.values.map((column, index) => [this.names?.[index], cellsOf(column)] as const)
    const toRow = (_: unknown, row: number) =>
      Object.fromEntries(columns.map(([name, cells]) => [name, cells[row] ?? null]))
    return Array.from({ length: columns[0]?.[1].length ?? 0 }, toRow)
  }
}

export function isDates(value: unknown): value is (Date | null)[] {
  return (
    Array.isArray(value) &&
    value.some((item) => item instanceof Date) &&
    value.every((item) => item === null || item instanceof Date)
  )
}

function cellsOf(column: RValue): ArrayLike<Cell> {
  if (column instanceof Factor) return column.labels
  if (column instanceof Dates) return column.days
  if (column instanceof DateTimes) return column.dates
  if (column instanceof Matrix || column instanceof DataFrame) return column.rows as Cell[]
  // The items of a list with a class of its own, such as POSIXlt, need not be its rows.
  const isRecord =
    column instanceof RVector && column.classes.some((name) => name === 'POSIXlt' || name === 'vctrs_rcrd')
  if (isRecord) throw new TypeError('A column such as a POSIXlt has no cells; use `columns`, or convert it in R')
  if (column instanceof RVector) return column.values
  if (typeof column !== 'object' || column === null) throw new TypeError('Each column must be an array')
  return Array.isArray(column) || ArrayBuffer.isView(column) ? (column as RItems) : Object.values(column)
}

function toDate(count: number | null, unitMs: number): Date | null {
  const date = new Date(Math.round((count ?? NaN) * unitMs))
  return Number.isNaN(date.getTime()) ? null : date
}
