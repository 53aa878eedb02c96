// Reading the images and widgets that a worker sends. Each comes as bytes. Its path is only passed on and never opened, and a
// page's can't be made to point out of the temp folder.
import { basename, join } from 'node:path'

import { field, numbers, type RObject, stringField } from '../data/r-object.js'
import type { Plot, Widget } from '../protocol/results.js'
import type { PromptState } from './listeners.js'
import type { Statements } from './messages.js'

export function readPlot(image: RObject, tempFolder: string): Plot {
  const number = (name: string) => numbers(field(image, name))[0]
  const bytes = field(image, 'data')
  const format = stringField(image, 'format')
  return {
    format: format === 'svg' || format === 'jpeg' ? format : 'png',
    width: number('width') ?? 0,
    height: number('height') ?? 0,
    page: number('page') ?? null,
    path: stringField(image, 'saved_as') || inFolder(tempFolder, stringField(image, 'name')),
    data: Buffer.from(bytes?.type === 'raw' ? bytes.values : []),
  }
}

export function readPromptState(list: RObject): PromptState {
  const text = (name: string) => stringField(list, name)
  return { cwd: text('cwd'), prompt: text('prompt'), continuation: text('continuation') }
}

export function readWidget(widget: RObject, tempFolder: string): Widget {
  const path = inFolder(tempFolder, stringField(widget, 'file'))
  return { type: 'widget', name: stringField(widget, 'name'), path, html: stringField(widget, 'html') }
}

function inFolder(folder: string, name: string): string {
  return join(folder, basename(name).replace(/^\.+/, ''))
}

/** These numbers end up in a script's code, so nothing else may pass for one. */
export function readStatements({ begun, completed, seeds }: Statements): Statements {
  return {
    begun: begun >>> 0,
    completed: completed >>> 0,
    seeds: seeds.map(({ statement, seed }) => ({ statement: statement >>> 0, seed: seed >>> 0 })),
  }
}
