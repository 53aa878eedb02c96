import {
  type Cell,
  DataFrame,
  Dates,
  DateTimes,
  Factor,
  Matrix,
  type RItems,
  type RType,
  type RValue,
  RVector,
  type Session,
  type Typed,
  typed,
  type Unboxed,
} from 'arf'

import { type, typeOf } from './exact.js'

declare const r: Session

// Whatever comes from R can be sent back.
void r.set('x', await r.get('x'))
void r.set('x', await r.get('x', { unbox: true }))
void r.set('x', { a: [1, null], b: 'text', c: 1n, d: new Date(), e: new Float64Array(), f: undefined, g: null })
void r.set('x', [1, 2] as const)
// @ts-expect-error `undefined` is not a value.
void r.set('x', undefined)
// @ts-expect-error A function has no mapping.
void r.set('x', () => 1)
// @ts-expect-error Neither has a `Map`.
void r.set('x', new Map())
// @ts-expect-error Nor has this kind of typed array.
void r.set('x', new Float32Array())

// R has no scalars, so they appear only after `unbox`.
type<Extract<RValue, number | bigint | string | boolean>>().is<never>()
type<Extract<Unboxed, number | bigint | string | boolean>>().is<number | bigint | string | boolean>()
type<Cell>().is<Unboxed | Date>()

type<RType>().is<'logical' | 'integer' | 'integer64' | 'double' | 'character' | 'list'>()
typeOf(typed('integer', [1, null] as (number | null)[])).is<Typed<number | null>>()
// @ts-expect-error There is no such type.
typed('complex', [])
// @ts-expect-error The items come in an array.
typed('character', 'abc')

const vector = new RVector(new Float64Array(), { names: ['a'] })
typeOf(vector.values).is<Float64Array<ArrayBuffer>>()
typeOf(vector.attributes).is<Record<string, RValue>>()
typeOf(vector.names).is<(string | null)[] | undefined>()
typeOf(vector.classes).is<string[]>()

const factor = Factor.from(['a', null], { levels: ['a'], ordered: true })
typeOf(factor).is<Factor>()
typeOf(factor.levels).is<string[]>()
typeOf(factor.labels).is<(string | null)[]>()

typeOf(Dates.from(['2024-01-01', null]).days).is<(string | null)[]>()
typeOf(DateTimes.from([new Date(), null], 'UTC').dates).is<(Date | null)[]>()
// @ts-expect-error A day is written as YYYY-MM-DD.
Dates.from([new Date()])

const matrix = Matrix.from([[1, null]])
typeOf(matrix.values).is<RItems>()
typeOf(matrix.dim).is<[rows: number, columns: number]>()
typeOf(matrix.rows).is<Unboxed[][]>()

const frame = DataFrame.from({ x: [1, 2], group: factor, time: [new Date(), null] })
typeOf(frame.values).is<RValue[]>()
typeOf(frame.columns).is<Readonly<Record<string, RValue>>>()
typeOf(frame.rows).is<Record<string, Cell>[]>()
// @ts-expect-error A column that was added here would never reach R.
frame.columns.y = [1, 2]
// @ts-expect-error A column is not a scalar.
DataFrame.from({ x: 1 })

typeOf(DataFrame.from({ id: typed('integer64', [1n]), count: BigUint64Array.of(1n) })).is<DataFrame>()
typeOf(DataFrame.fromArrow(new Uint8Array(), { int64: 'integer64' })).is<DataFrame>()
// @ts-expect-error The choices are R's types.
DataFrame.fromArrow(new Uint8Array(), { int64: 'bigint' })

const value = await r.get('x')
if (value instanceof DataFrame) typeOf(value).is<DataFrame>()
// @ts-expect-error A value has to be narrowed before it is used.
void value.rows
