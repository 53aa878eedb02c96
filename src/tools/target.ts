import type { Session } from '../api/session.js'
import type { KeptWork } from './resume.js'

/** The R behind the tools. */
export interface Target {
  /** Whether R is there for the model, as opposed to a session that it has attached to. */
  readonly isOwn: boolean
  /** Only an R that arf starts for the model has a part in the user's store. */
  readonly kept?: KeptWork
  /** An undo can bring back an R that has quit, so it has no need of a fresh one. */
  session(purpose?: 'undo'): Promise<Session>
  /**
   * Call once the model has been told that R has exited, so that its next code goes to a fresh R. Returns what the
   * model should know of that.
   */
  replace(isUndoable: boolean): string | undefined
  restart(): Promise<void>
  /** Returns, once, a sentence on a change that no tool has made. */
  takeNews?(): string | undefined
  release(): Promise<void>
}

export function describeFreshR(isUndoable: boolean): string {
  const undo = isUndoable
    ? 'r_undo goes back to the workspace from before R quit.'
    : 'Nothing from before it can be undone, files included.'
  return `The next call starts a fresh R. ${undo}`
}
