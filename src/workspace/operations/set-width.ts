import { vectorOf } from '../../data/r-object.js'
import { limits } from '../../protocol/limits.js'
import { callHelper, type Operation } from './operation.js'

export const setWidth: Operation<{ columns: number }, void> = {
  access: 'own',
  encode({ columns }) {
    const width = Math.min(Math.max(columns, limits.leastWidth), limits.mostWidth)
    return callHelper('set_width', { width: vectorOf('integer', [width]) ?? null })
  },
  decode() {},
}
