import { noMapping, type PathSegment, within } from './no-mapping.js'
import type { RObject, RVector } from './r-object.js'

/** R's unserializer trusts its input, so this function makes the checks of `setAttrib()` in R's src/main/attrib.c. */
export function assertValidObject(object: RObject, path: PathSegment[] = []): void {
  if (object === null) return
  const { type, values, attributes } = object
  if (type === 'list')
    for (let index = 0; index < values.length; index++)
      within(path, index, () => assertValidObject(values[index] ?? null, path))
  if (type === 'character') {
    const index = values.findIndex((text) => text !== null && !isValidRString(text))
    if (index !== -1) throw noMapping('a string with NUL or half of a surrogate pair', [...path, index])
  }
  if (attributes.size === 0) return
  for (const [attribute, value] of attributes) {
    if (!attribute || !isValidRString(attribute) || !value || !fits(object, attribute, value)) {
      throw noMapping("an attribute that doesn't fit its object", [...path, { attribute }])
    }
    within(path, { attribute }, () => assertValidObject(value, path))
  }
}

/** Whether R can store the text as a UTF-8 string. */
export function isValidRString(text: string): boolean {
  return !text.includes('\0') && text.isWellFormed()
}

function fits(owner: RVector, attribute: string, { type, values }: RVector): boolean {
  switch (attribute) {
    case 'names':
      return type === 'character' && values.length === owner.values.length
    case 'class':
      return type === 'character' && values.length > 0 && (owner.type === 'integer' || !values.includes('factor'))
    case 'row.names':
      return type === 'character' || type === 'integer'
    case 'tsp':
      return type === 'double' && values.length === 3
    case 'dim':
      return (
        type === 'integer' &&
        values.length > 0 &&
        values.every((size) => size >= 0) &&
        values.reduce((a, b) => a * b) === owner.values.length
      )
    case 'dimnames': {
      const dim = owner.attributes.get('dim')?.values
      const fitsDimension = (names: RObject, dimension: number) =>
        names === null || (names.type === 'character' && names.values.length === dim?.[dimension])
      return type === 'list' && values.length === dim?.length && values.every(fitsDimension)
    }
    default:
      return true
  }
}
