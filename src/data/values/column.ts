// A column on its way from rows or from Arrow to a `DataFrame`.
import { mapItems } from '../map-items.js'
import type { RValue } from './values.js'

export type ColumnType =
  'double' | 'integer' | 'integer64' | 'logical' | 'character' | 'factor' | 'date' | 'datetime' | 'list'

export type Column = ItemColumn | TableColumn
export type Fields = [name: string, Column][]

export interface ItemColumn {
  /** `duration` and `clock` come only from Arrow. */
  type: ColumnType | 'duration' | 'clock'
  /** A date is in days since 1970, any kind of time in seconds, and a factor in codes from 1. */
  items: unknown[]
  levels?: string[]
  isOrdered?: boolean
  timeZone?: string
  /** For a type that has no class of its own. */
  attributes?: Record<string, RValue>
}

export interface TableColumn {
  type: 'table'
  fields: Fields
  height: number
  /** With these it is a record, such as a POSIXlt, and not a data frame. */
  attributes?: Record<string, RValue>
}

export function sliceColumn(column: Column, from: number, to: number): Column {
  if (column.type !== 'table') return { ...column, items: column.items.slice(from, to) }
  return {
    ...column,
    height: to - from,
    fields: column.fields.map(([name, field]) => [name, sliceColumn(field, from, to)]),
  }
}

/** A null place gives NA. */
export function pickItems(column: Column, places: (number | null)[]): Column {
  if (column.type !== 'table')
    return { ...column, items: mapItems(places, (at) => (at === null ? null : column.items[at])) }
  return {
    ...column,
    height: places.length,
    fields: column.fields.map(([name, field]) => [name, pickItems(field, places)]),
  }
}
