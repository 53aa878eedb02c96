import { listHelpPages } from '../workspace/operations/list-help-pages.js'
import type { Workspace } from '../workspace/workspace.js'
import { printable } from './display.js'
import type { LineEditor } from './line-editor.js'
import type { Repl } from './repl.js'

/** Lists the pages that match, and opens the one that the person picks as `?` would. */
export async function searchHelp(query: string, workspace: Workspace, repl: Repl, editor: LineEditor): Promise<void> {
  const pages = await workspace.run(listHelpPages, { query }).value
  if (pages.length === 0) return editor.say(`No installed help matches ${printable(query)}.`)
  const width = (process.stdout.columns || Infinity) - 1
  for (const [index, { packageName, topic, title, isVignette }] of pages.entries()) {
    const line = `${String(index + 1).padStart(2)}  ${packageName}::${topic}  ${title}${isVignette ? ' (vignette)' : ''}`
    editor.say(printable(line).slice(0, width).toWellFormed())
  }

  const input = await editor.readText('Number to open, or Enter for none: ')
  if (input.type !== 'line' || input.text.trim() === '') return
  const page = pages[Number(input.text) - 1]
  if (!page) throw new Error(`give a number from 1 to ${pages.length}`)
  const [topic, packageName] = [page.topic, page.packageName].map((text) => JSON.stringify(text))
  await repl.enter(`${page.isVignette ? 'vignette' : 'help'}(${topic}, package = ${packageName})`)
}
