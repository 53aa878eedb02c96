// Turning rows, as JSON has them, into columns.
import { isValidRString } from '../check.js'
import { fitsDouble, fitsInteger64, needsInteger64, withBigintsAsNumbers } from '../integer64.js'
import type { ColumnType, ItemColumn } from './column.js'
import { DAY_MS } from './items.js'

const ZONED_TIME = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(?:(:\d\d)(\.\d+)?)?(?:Z|([+-]\d\d)(?::?(\d\d))?)$/i
const typesOfItems: Record<string, ColumnType> = {
  number: 'double',
  bigint: 'double',
  boolean: 'logical',
  string: 'character',
}

/** What each type takes, in words, and a function that returns the item to store, or undefined if it doesn't fit. */
const rules: Record<ColumnType, [expected: string, convert: (item: unknown) => unknown]> = {
  double: ['a number', toNumber],
  integer: ['an integer within ±(2^31 - 1)', toInteger],
  integer64: ['an exact integer within ±(2^63 - 1)', toBigint],
  logical: ['a boolean', (item) => (typeof item === 'boolean' ? item : undefined)],
  character: ['a string that R can hold', toText],
  factor: ['a string that R can hold', toText],
  date: ['a day as YYYY-MM-DD', toDays],
  datetime: ['a Date, or an ISO 8601 time with Z or an offset', toSeconds],
  list: ['a value', (item) => item],
}

/** A column that only `types` names is all NA. A column that `types` doesn't name takes the type of its first item. */
export function columnsFromRows(
  rows: readonly unknown[],
  types: Record<string, ColumnType | undefined>,
): Map<string, ItemColumn> {
  const gathered = new Map<string, unknown[]>()
  const itemsOf = (name: string) =>
    gathered.get(name) ?? (gathered.set(name, Array<unknown>(rows.length).fill(null)).get(name) as unknown[])
  for (let index = 0; index < rows.length; index++) {
    const row = rows[index] as Record<string, unknown>
    if (Object.prototype.toString.call(row) !== '[object Object]')
      throw new TypeError(`rows[${index}] must be an object, not ${show(row)}`)
    for (const name of Object.keys(row)) itemsOf(name)[index] = row[name] ?? null
  }
  for (const [name, type] of Object.entries(types)) {
    if (type !== undefined && !Object.hasOwn(rules, type))
      throw new TypeError(
        `The type of ${JSON.stringify(name)} must be one of ${Object.keys(rules).join(', ')}, not ${show(type)}`,
      )
    if (type) itemsOf(name)
  }
  return new Map(
    [...gathered].map(([name, items]) => [
      name,
      toColumn(name, items, Object.hasOwn(types, name) ? types[name] : undefined),
    ]),
  )
}

function toColumn(name: string, items: unknown[], given: ColumnType | undefined): ItemColumn {
  const type = given ?? chooseType(items)
  const reason = given ? '' : type === 'integer64' ? ', since it has a bigint past ±2^53' : ', like its first'
  const [expected, convert] = rules[type]
  // Checking a day is slow, and a table has few distinct ones.
  const known = type === 'date' ? new Map<unknown, unknown>() : undefined
  for (let index = 0; index < items.length; index++) {
    const item = items[index]
    if (item === null) continue
    items[index] = known?.get(item) ?? convert(item)
    known?.set(item, items[index])
    if (items[index] === undefined)
      throw new TypeError(
        `In rows[${index}], the column ${JSON.stringify(name)} must be ${expected}${reason}, not ${show(item)}`,
      )
  }
  if (type === 'list') return { type, items: withBigintsAsNumbers(items) }
  if (type !== 'factor') return { type, items }
  // A model's baseline is the first level, which must not depend on the order of the rows.
  const labels = [...new Set(items)].filter((label) => typeof label === 'string')
  const levels = labels.sort(new Intl.Collator('en').compare)
  const codes = new Map<unknown, number>(levels.map((label, index) => [label, index + 1]))
  return { type, items: items.map((label) => codes.get(label) ?? null), levels }
}

function chooseType(items: unknown[]): ColumnType {
  const first = items.find((item) => item !== null) ?? false
  const type = typesOfItems[typeof first] ?? (first instanceof Date ? 'datetime' : 'list')
  return type === 'double' && needsInteger64(items) ? 'integer64' : type
}

function toNumber(item: unknown): number | undefined {
  return typeof item === 'number' || (typeof item === 'bigint' && fitsDouble(item)) ? Number(item) : undefined
}

function toInteger(item: unknown): number | undefined {
  const number = toNumber(item) ?? NaN
  return Number.isInteger(number) && Math.abs(number) < 2 ** 31 ? number : undefined
}

function toText(item: unknown): string | undefined {
  return typeof item === 'string' && isValidRString(item) ? item : undefined
}

function toBigint(item: unknown): bigint | undefined {
  const isExact =
    typeof item === 'bigint' || Number.isSafeInteger(item) || (typeof item === 'string' && /^-?\d+$/.test(item))
  const value = isExact ? BigInt(item as string) : undefined
  return value !== undefined && fitsInteger64(value) ? value : undefined
}

/** `Date.parse` would read February 30 as a day in March. */
export function toDays(item: unknown): number | undefined {
  const isDay = typeof item === 'string' && new Date(item).toJSON() === `${item}T00:00:00.000Z`
  return isDay ? Date.parse(item) / DAY_MS : undefined
}

function toSeconds(item: unknown): number | undefined {
  const ms = item instanceof Date ? item.getTime() : NaN
  if (typeof item !== 'string') return Number.isNaN(ms) ? undefined : ms / 1000
  const [, day, time, seconds = '', fraction = 0, hours = '+00', minutes = '00'] = ZONED_TIME.exec(item) ?? []
  // `Date.parse` would drop the microseconds, and takes an offset only as +02:00.
  const whole = toDays(day) === undefined ? NaN : Date.parse(`${day}T${time}${seconds}${hours}:${minutes}`) / 1000
  return Number.isNaN(whole) ? undefined : whole + Number(fraction)
}

/** Describes an item for an error message. */
export function show(item: unknown): string {
  if (typeof item === 'string') return JSON.stringify(item.slice(0, 50))
  if (typeof item === 'bigint') return `the bigint ${item}${fitsDouble(item) ? '' : ', which is past ±2^53'}`
  return typeof item === 'object' && item !== null
    ? `${/^[AEIO]/.test(item.constructor?.name) ? 'an' : 'a'} ${item.constructor?.name ?? 'dictionary'}`
    : String(item)
}
