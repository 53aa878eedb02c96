// Reading a data frame by the row. A column is not always one item for each row: it can be a matrix, another frame, or
// a record such as a POSIXlt, which is a list with a vector for each field.
import { attributeItems, countRowNames, isList, kindOfVector } from './attributes.js'
import { columnsOf } from './columns.js'
import { itemReader } from './items.js'
import { type Cell, hasOnlyFields, isArray, type RItems, type RType, type RValue, RVector, typed } from './values.js'

export interface Cells<Item = Cell> {
  height: number
  at(row: number): Item
}

/** Listing an object's keys takes a pass over them, which a loop over `rows` must not repeat for every row. */
const listKeys = new WeakMap<object, string[]>()

export function rowsOf(frame: RVector<RValue[]>): Cells<Record<string, Cell>> {
  const columns = columnsOf(frame)
  const readers = Object.keys(columns).map((name) => ({ name, cells: cellsOf(columns[name] ?? null, name) }))
  const height = countRowNames(frame) ?? readers[0]?.cells.height ?? 0
  // A class can pack several rows into an item, as `bit` does.
  const mismatched = readers.find(({ cells }) => cells.height !== height)
  if (mismatched) throw noCellsError(columns[mismatched.name] ?? null, mismatched.name)

  const at = (row: number) => {
    // The copy has every key already, so even `__proto__` is assigned like any other.
    const record: Record<string, Cell> = { ...columns }
    for (const { name, cells } of readers) record[name] = cells.at(row)
    return record
  }
  return { height, at }
}

export function cellsOf(column: RValue, name: string): Cells {
  if (!(column instanceof RVector)) {
    if (hasOnlyFields(column)) return namedListCells(column as Record<string, RValue>)
    if (!isArray(column)) throw noCellsError(column, name)
    return { height: column.length, at: (row) => column[row] ?? null }
  }

  const { values } = column
  const kind = kindOfVector(column)
  if (kind === 'table') return rowsOf(column as RVector<RValue[]>) as Cells
  if (kind === 'posixlt' || kind === 'record') return recordCells(column as RVector<RValue[]>, name)

  const read = itemReader(column, kind)
  const [height = values.length, ...otherSizes] = attributeItems<Int32Array>(column, 'dim') ?? []
  if (otherSizes.length > 0) {
    const indexes = (row: number) => Array.from({ length: values.length / height }, (_, at) => at * height + row)
    if (read && otherSizes.length === 1) return { height, at: (row) => indexes(row).map(read) as Cell }
    const attributes = { ...cellAttributes(column), ...rowShape(column, otherSizes) }
    return { height, at: (row) => new RVector(pick(values, indexes(row)), attributes) }
  }
  if (read) return { height, at: read }
  if (mayBeRecord(column)) throw noCellsError(column, name)
  const attributes = cellAttributes(column)
  return { height, at: (row) => (values[row] === null ? null : new RVector(pick(values, [row]), attributes)) }
}

function namedListCells(column: Record<string, RValue>): Cells {
  const keys = listKeys.get(column) ?? Object.keys(column)
  listKeys.set(column, keys)
  return { height: keys.length, at: (row) => column[keys[row] ?? ''] ?? null }
}

/** Each cell is the same record, with one item in each field. */
function recordCells(record: RVector<RValue[]>, name: string): Cells {
  const fields = record.values.map((field) => {
    const items = field instanceof RVector ? field.values : field
    const isFlat = !(field instanceof RVector && (field.attributes.dim || mayBeRecord(field)))
    if (!isArray(items) || !isFlat) throw noCellsError(record, name)
    return { items, attributes: field instanceof RVector ? cellAttributes(field) : {} }
  })
  const at = (row: number) => {
    const picked = fields.map(({ items, attributes }) => {
      // Since R 4.3, a POSIXlt's shorter fields are recycled.
      const item = pick(items, [row % items.length])
      return Object.keys(attributes).length > 0 ? new RVector(item, attributes) : item
    })
    return new RVector(picked, record.attributes)
  }
  return { height: Math.max(0, ...fields.map(({ items }) => items.length)), at }
}

/** Whether this is a classed list with names, whose items are more likely to be its fields than its rows. */
function mayBeRecord({ values, names, classes }: RVector): boolean {
  return names !== undefined && classes.length > 0 && !classes.includes('list') && isList(values)
}

/** A column's attributes, without those that describe its length. */
function cellAttributes({ attributes }: RVector): Record<string, RValue> {
  const { names, dim, dimnames, tsp, ...rest } = attributes
  return rest
}

/** The `dim` and `dimnames` of one row of a matrix or array. */
function rowShape(column: RVector, otherSizes: number[]): Record<string, RValue> {
  const dim = Int32Array.of(1, ...otherSizes)
  const dimnames = attributeItems<RValue[]>(column, 'dimnames')
  return dimnames ? { dim, dimnames: typed('list', [null, ...Object.values(dimnames).slice(1)]) } : { dim }
}

function pick(values: RItems, indexes: number[]): RItems {
  const items = indexes.map((index) => values[index] ?? null)
  if (values instanceof Uint8Array) return Uint8Array.from(items as number[])
  const rType = values instanceof Int32Array ? 'integer' : (values as { rType?: RType }).rType
  return (rType ? typed(rType, items) : items) as RItems
}

function noCellsError(column: RValue, name: string): TypeError {
  const kind = column instanceof RVector && column.classes.length > 0 ? `, of class ${column.classes[0]},` : ''
  const advice = 'use `columns`, or convert it in R'
  return new TypeError(`The column ${JSON.stringify(name)}${kind} does not have one item for each row; ${advice}`)
}
