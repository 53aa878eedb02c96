import { field, items, numbers, type RObject, stringField, strings } from '../../data/r-object.js'
import { callHelper, type PublicOperation } from './operation.js'

export interface ObjectSummary {
  name: string
  /** `promise` or `active binding` for a variable that can't be looked at without running code. */
  class: string[]
  /** The dimensions or the length. Empty for a function or the like. */
  shape: number[]
  /** For a data frame: the names of its first 100 columns. */
  columns?: string[]
  /** For a single number, string, date or the like: its value, as short text. */
  value?: string
}

/** Lists the variables, without forcing a promise or running an active binding. `frame` is the call that is being debugged. */
export const objects: PublicOperation<object, { objects: ObjectSummary[]; frame?: string }> = {
  name: 'objects',
  access: 'look',
  worksAtPrompt: true,
  schema: (z) => z.object({}),
  encode: () => callHelper('list_objects'),
  decode: (list) => ({
    objects: items(field(list, 'objects')).map(readSummary),
    ...(field(list, 'frame') && { frame: stringField(list, 'frame') }),
  }),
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
