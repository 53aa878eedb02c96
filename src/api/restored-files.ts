import type { RestoredFiles } from '../protocol/results.js'
import type { RollbackResult } from './types.js'

/** A server that knows nothing of files leaves the field out even if it `wasAsked` for them, and has restored none. */
export function toFilesField(files: RestoredFiles | null | undefined, wasAsked = false): Pick<RollbackResult, 'files'> {
  if (!files) return files === null || wasAsked ? { files: null } : {}
  const { restored, removed, changed_since, not_kept, failed, incomplete } = files
  return { files: { restored, removed, changedSince: changed_since, notKept: not_kept, failed, incomplete } }
}
