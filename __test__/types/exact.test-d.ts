// The other files prove nothing unless these checks can fail.
import { type, typeOf } from './exact.js'

type<{ a: 1 }>().is<{ a: 1 }>()
// @ts-expect-error `any` is not the same as another type.
typeOf(JSON.parse('')).is<string>()
// @ts-expect-error Neither is `never`.
type<never>().is<string>()
// @ts-expect-error Nor a narrower type.
type<'a'>().is<string>()
// @ts-expect-error Nor a wider one.
type<string | null>().is<string>()
// @ts-expect-error An optional key counts.
type<{ a: 1; b?: 2 }>().is<{ a: 1 }>()
// @ts-expect-error So does `readonly`.
type<{ readonly a: 1 }>().is<{ a: 1 }>()
