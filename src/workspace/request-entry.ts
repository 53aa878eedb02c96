import type { Completion, Request } from './request.js'
import type { Entry, Run } from './lineage/entry.js'

/** The entry for a request that R is done with, unless the request can't have changed the workspace. */
export function toEntry(request: Request<unknown>, completion: Completion, folder: string): Entry | undefined {
  const { outcome, statements, durationMs } = completion
  const action = outcome === 'notRun' || outcome === 'syntaxError' ? undefined : request.action
  if (!action) return undefined
  const run: Run = { at: Math.round(Date.now() - durationMs), folder }
  const { begun = 0, completed = 0, seeds = [] } = statements ?? {}
  const reason = outcome === 'error' ? 'failed' : 'interrupted'
  if (action.kind !== 'code') run.stop = outcome === 'success' ? undefined : { statement: 0, reason }
  // The browser's `Q` and a script's `quit()` end the code early, and are no failure.
  else if (begun > completed) run.stop = { statement: begun - 1, reason }
  else if (outcome !== 'success') run.stop = { statement: completed, reason: 'skipped' }
  if (seeds.length > 0) run.seeds = seeds
  const { changes } = request.output
  const overwritten = new Set(changes?.overwritten)
  if (changes) run.made = changes.files.filter((path) => !overwritten.has(path))
  if (request.output.wasAnswered) run.wasAnswered = true
  return { ...action, ...run }
}
