import { field, strings } from '../../data/r-object.js'
import { encodeHelper } from '../../worker/helpers.js'
import type { Operation } from './operation.js'
import { traits } from './traits.js'

export interface HelpPage {
  isVignette: boolean
  packageName: string
  topic: string
  title: string
}

/** A fuzzy search of the installed help. The best match comes first. */
export const listHelpPages: Operation<{ query: string }, HelpPage[]> = {
  ...traits.internal,
  name: 'listHelpPages',
  encode: ({ query }) => encodeHelper('list_help_pages', { query }),
  decode(found) {
    const cell = (column: string, row: number) => strings(field(found, column))[row] ?? ''
    return strings(field(found, 'topics')).map((topic, row) => ({
      isVignette: cell('types', row) === 'vignette',
      packageName: cell('packages', row),
      topic,
      title: cell('titles', row),
    }))
  },
}
