import { vectorOf } from '../../data/r-object.js'
import { callHelper, type Operation } from './operation.js'

/** What R accepts for `options(width)`. */
const WIDTHS = { least: 10, most: 10_000 }

export const setWidth: Operation<{ columns: number }, void> = {
  access: 'own',
  encode({ columns }) {
    const width = Math.min(Math.max(columns, WIDTHS.least), WIDTHS.most)
    return callHelper('set_width', { width: vectorOf('integer', [width]) ?? null })
  },
  decode() {},
}
