import { field, items, numbers, type RObject, stringField, strings, vectorOf } from '../../data/r-object.js'
import { callHelper, type PublicOperation } from './operation.js'

export interface ObjectSummary {
  name: string
  /** `promise` or `active binding` for a variable that can't be looked at without running code, and `missing argument` for one with no value. */
  class: string[]
  /** The dimensions or the length. Empty for a function or the like. */
  shape: number[]
  /** For a data frame: the names of its first 100 columns. */
  columns?: string[]
  /** For a single number, string, date or the like: its value, as short text. */
  value?: string
}

/** Lists the variables, without forcing a promise or running an active binding. `count` is given if `limit` left some out, and `frame` is the call that is being debugged. */
export const objects: PublicOperation<
  { limit?: number | null },
  { objects: ObjectSummary[]; count?: number; frame?: string }
> = {
  name: 'objects',
  access: 'look',
  worksAtPrompt: true,
  schema: (z) => z.object({ limit: z.int().min(0).nullish() }),
  encode: ({ limit }) => callHelper('list_objects', { limit: vectorOf('double', [limit ?? Infinity]) ?? null }),
  decode: (list) => ({
    objects: items(field(list, 'objects')).map(readSummary),
    ...(countOf(list) > items(field(list, 'objects')).length && { count: countOf(list) }),
    ...(field(list, 'frame') && { frame: stringField(list, 'frame') }),
  }),
}

function countOf(list: RObject): number {
  return numbers(field(list, 'count'))[0] ?? 0
}

function readSummary(item: RObject): ObjectSummary {
  return {
    name: stringField(item, 'name'),
    class: strings(field(item, 'class')),
    shape: numbers(field(item, 'shape')),
    ...(field(item, 'columns') && { columns: strings(field(item, 'columns')) }),
    ...(field(item, 'value') && { value: stringField(item, 'value') }),
  }
}
