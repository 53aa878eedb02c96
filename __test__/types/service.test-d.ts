// A service that takes rows and answers in JSON needs no cast.
import { DataFrame, formula, type Plain, ref, type Session } from 'arf'
import { z } from 'zod'

import { typeOf } from './exact.js'

interface Row {
  x: number
  y?: number | null
  day: string
}
interface Summary {
  'r.squared': number
}
interface Settings {
  depth: number
  rows: Row[]
}
declare const [r, rows, settings]: [Session, Row[], Settings]

await r.set('d', DataFrame.fromRows(rows, { types: { day: 'date' } }))
await r.set('settings', settings)
await r.set('rows', rows)
typeOf(await r.value<Summary>('summary(fit)', { as: 'plain' })).is<Summary>()
typeOf(await r.call('predict', [ref('fit'), DataFrame.fromRows(rows)], { as: 'plain' })).is<Plain>()
typeOf(await r.call<number[]>('f', [ref('fit'), settings], { as: 'plain' })).is<number[]>()
typeOf(await r.get('d', { as: 'arrow' })).is<Uint8Array>()
typeOf(await r.value('1', { schema: z.object({ n: z.number() }) })).is<{ n: number }>()
typeOf(await r.call('f', [formula('y ~ x')], { schema: z.string().transform(Number) })).is<number>()
void r.call('f', settings)
void r.call('f', { model: ref('fit'), settings, unused: undefined })

// @ts-expect-error There is no such column.
DataFrame.fromRows(rows, { types: { dya: 'date' } })
// @ts-expect-error There is no such form.
void r.get('d', { as: 'json' })
// @ts-expect-error A function has no mapping, however deep it is.
void r.set('x', { settings, callback: () => 1 })
// @ts-expect-error The same goes for an argument.
void r.call('f', [() => 1])
