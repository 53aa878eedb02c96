import { limits } from '../../protocol/limits.js'
import { encodeHelper } from '../../worker/helpers.js'
import type { Operation } from './operation.js'
import { traits } from './traits.js'

export const setWidth: Operation<{ columns: number }, void> = {
  ...traits.internal,
  name: 'setWidth',
  encode({ columns }) {
    const width = Math.min(Math.max(columns, limits.leastWidth), limits.mostWidth)
    return encodeHelper('set_width', { width })
  },
  decode() {},
}
