// What an Arrow field's metadata says about a column that its type can't: an R class, labels, units or a coordinate system.
import type { Field } from '@uwdata/flechette'

import { logIgnored } from '../../debug.js'
import { isInteger64 } from '../integer64.js'
import { field, type RObject, type RVector, strings } from '../r-object.js'
import type { RValue } from '../values/values.js'
import { readPrototype } from './prototype.js'

const CLASS = 'arf:class'
const PROTOTYPE = 'arf:prototype'
const EXTENSION = 'ARROW:extension:name'
const EXTENSION_METADATA = 'ARROW:extension:metadata'
/** See https://geoarrow.org/extension-types. */
const WKB = 'geoarrow.wkb'

/** Takes a column or a table that `pack_for_arrow()` in the worker has prepared. */
export function metadataOf(vector: RVector): Map<string, string> | null {
  const attribute = (name: string) => vector.attributes.get(name) ?? null
  const values = strings(attribute('arf_metadata'))
  const keys = strings(attribute('arf_metadata')?.attributes.get('names') ?? null)
  const metadata = new Map([
    ...keys.map((key, at) => [key, values[at] ?? ''] as const),
    ...describe(attribute('arf_prototype')),
  ])
  if (isInteger64(vector)) metadata.set(CLASS, 'integer64')
  if (attribute('arf_crs')) {
    const [crs] = strings(attribute('arf_crs'))
    metadata.set(EXTENSION, WKB).set(EXTENSION_METADATA, JSON.stringify({ crs: crs && (parseObject(crs) ?? crs) }))
  }
  return metadata.size > 0 ? metadata : null
}

/** Programs other than R can't read a prototype, so they get its labels and units as text. */
function* describe(prototype: RObject): Generator<[key: string, value: string]> {
  const attribute = (name: string) => prototype?.attributes.get(name) ?? null
  const [label] = strings(attribute('label'))
  if (label) yield ['label', label]
  const labels = attribute('labels')
  if (labels) {
    const names = strings(labels.attributes.get('names') ?? null)
    yield ['labels', JSON.stringify(names.map((name, at) => ({ value: labels.values[at], label: name })))]
  }
  if (attribute('units')) {
    const [above, below] = ['numerator', 'denominator'].map((part) => strings(field(attribute('units'), part)))
    yield ['units', [above?.join('*') || '1', ...(below ?? [])].join('/')]
  }
}

export function wasInteger64({ metadata }: Field): boolean {
  return metadata?.get(CLASS) === 'integer64'
}

/** The attributes of a column of geometry, with which `sf::st_as_sfc()` reads it. */
export function geometryOf({ metadata }: Field): Record<string, RValue> | undefined {
  if (metadata?.get(EXTENSION) !== WKB) return undefined
  const crs = parseObject(metadata.get(EXTENSION_METADATA) ?? '')?.crs ?? null
  return { class: ['WKB', 'list'], crs: [crs === null || typeof crs === 'string' ? crs : JSON.stringify(crs)] }
}

/** The type and attributes that a column had in R, if arf or R's arrow package recorded them. */
export function prototypeOf({ metadata }: Field): ReturnType<typeof readPrototype> | undefined {
  const text = metadata?.get(metadata.get(EXTENSION) === 'arrow.r.vctrs' ? EXTENSION_METADATA : PROTOTYPE)
  try {
    return text ? readPrototype(text) : undefined
  } catch (error) {
    logIgnored("reading a column's prototype", error)
    return undefined
  }
}

function parseObject(text: string): Record<string, unknown> | undefined {
  try {
    return text.trimStart().startsWith('{') ? (JSON.parse(text) as Record<string, unknown>) : undefined
  } catch (error) {
    logIgnored("reading a column's coordinate system", error)
    return undefined
  }
}
