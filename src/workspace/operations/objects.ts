import { field, items, numbers, stringField, strings } from '../../data/r-object.js'
import { callHelper, type PublicOperation } from './operation.js'

export interface ObjectSummary {
  name: string
  /** `promise` or `active binding` for a variable that can't be looked at without running code. */
  class: string[]
  /** The dimensions or the length. Empty for a function or the like. */
  shape: number[]
}

/** Lists the workspace, without forcing a promise or running an active binding. */
export const objects: PublicOperation<object, ObjectSummary[]> & { arguments: [] } = {
  name: 'objects',
  access: 'look',
  arguments: [],
  schema: (z) => z.object({}),
  encode: () => callHelper('list_objects'),
  decode: (list) =>
    items(list).map((item) => ({
      name: stringField(item, 'name'),
      class: strings(field(item, 'class')),
      shape: numbers(field(item, 'shape')),
    })),
  valueToJson: (summaries) => ({ objects: summaries }),
  valueFromJson: (result) => result.objects as ObjectSummary[],
}
