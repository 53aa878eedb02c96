// What a failure did to the workspace. Every front end's wording comes from this file.
import { ArfError } from '../protocol/errors.js'
import type { Author, Details, EffectFields, RestoredFiles } from '../protocol/results.js'
import { listFiles } from './checkpoints/files/reports.js'

/** What going back to a checkpoint took away. */
export interface Rollback {
  /** The code of the earlier requests that were undone, latest first. */
  undone: string[]
  /** What did not survive in the checkpoint, such as an open socket. */
  lost: string[]
  /** For a redo, the code of the requests that it brought back, earliest first. */
  redone?: string[]
  /** What was done to files, if that was asked for. It is null where no supervisor has kept them. */
  files?: RestoredFiles | null
  /** The files that the code changed and that stay as it left them, which are now a step. It is unset if they are not known. */
  undoableFiles?: string[]
}

/** The workspace has ended, or is about to. `cause` is a sentence with no full stop. */
export interface Loss {
  workspace: 'replaced' | 'gone'
  cause: string
  /** The code called `quit()`, and its steps are kept. */
  isUndoable?: boolean
}

export type WorkspaceEffect = (
  | { workspace: 'kept'; /** Why an atomic request could not be rolled back. */ rollbackFailure?: string }
  | (Rollback & {
      workspace: 'rolledBack'
      /** Who made the workspace go back, if that happened earlier and had nothing to do with this request. */
      by?: Author | { by: 'arf'; client?: undefined }
      /** The files that were put back or removed on those occasions. */
      revertedFiles?: string[]
    })
  | Loss
) & { /** The workspace's new identity, if it has one. */ startedAt?: string }

/** Nothing has happened to the workspace, so an error stays as it is. */
export const KEPT: WorkspaceEffect = { workspace: 'kept' }

/** Adds the effect to an error whose message gives only the cause. */
export function errorWithEffect(error: ArfError, effect: WorkspaceEffect): ArfError {
  if (isUneventful(effect)) return error
  const { code, message, data } = error
  const progress = data?.started !== false ? 'begun' : code === 'R_EXITED' ? 'notRun' : 'idle'
  const { workspace, ...fields } = toFields(effect)
  return new ArfError(code, describeEffect(message, effect, progress), { ...data, ...fields }, workspace)
}

/** The same for an R error, which is a reply. After a rollback its message stays R's own. */
export function detailsWithEffect(details: Details, effect: WorkspaceEffect): Details {
  const { condition } = details
  if (!condition || isUneventful(effect) || effect.workspace === 'rolledBack')
    return { ...details, ...toFields(effect) }
  const message = describeEffect(condition.message, effect, 'begun')
  return { ...details, error: message, condition: { ...condition, message }, ...toFields(effect) }
}

/**
 * `cause` is a sentence with no full stop. `progress` is `begun` if R was running the request, `notRun` if the words
 * should say that it never ran, and `idle` if they need not mention a request.
 */
export function describeEffect(cause: string, effect: WorkspaceEffect, progress: 'begun' | 'notRun' | 'idle'): string {
  const soNotRun = progress === 'notRun' ? ', so the request was not run' : ''
  if (effect.workspace === 'kept')
    return `${cause}\nThe workspace could not go back, so it has the changes that the code made: ${effect.rollbackFailure}`
  if (effect.workspace !== 'rolledBack') {
    const causes = cause === effect.cause ? cause : `${cause}. ${effect.cause}`
    return `${causes}${soNotRun ? '' : ','} and its workspace is gone${soNotRun}`
  }
  const { undone, lost, by, revertedFiles = [], undoableFiles } = effect
  const moment =
    undone.length > 0
      ? `before \`${undone.at(-1)}\``
      : progress === 'begun'
        ? 'before this request'
        : 'just before that'
  const sentences = [
    cause,
    by
      ? revertedFiles.length > 0
        ? `The workspace has gone back to an earlier state, and so have these files: ${listFiles(revertedFiles)}`
        : 'The workspace has gone back to an earlier state, but no file has'
      : `The workspace is back as it was ${moment}${describeFilesLeft(undoableFiles)}`,
    lost.length > 0 && `Lost: ${lost.join('; ')}`,
    progress === 'notRun' && 'This request was not run',
  ]
  return `${sentences.filter(Boolean).join('. ')}.`
}

function describeFilesLeft(paths: string[] | undefined): string {
  if (!paths) return '. Any changes that the code made to files remain'
  if (paths.length === 0) return ''
  return `, but these files are not: ${listFiles(paths)}. An undo with files would now take back just those changes`
}

function isUneventful(effect: WorkspaceEffect): boolean {
  return effect.workspace === 'kept' && effect.rollbackFailure === undefined
}

function toFields(effect: WorkspaceEffect): EffectFields {
  const fields = { workspace: effect.workspace, ...(effect.startedAt && { started_at: effect.startedAt }) }
  if (effect.workspace === 'gone' && effect.isUndoable) return { ...fields, undoable: true }
  if (effect.workspace !== 'rolledBack') return fields
  const { undone, lost, by } = effect
  return { ...fields, undone, lost, ...(by ?? { rolled_back: true }) }
}
