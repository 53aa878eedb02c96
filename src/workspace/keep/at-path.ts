// Keeping a workspace in a file that its owner has chosen, as `startSession({ keep })` does.
import { existsSync, mkdirSync, statSync } from 'node:fs'
import { dirname } from 'node:path'

import { addon } from '../../native/addon.js'
import { ArfError } from '../../protocol/errors.js'
import { realPath } from '../../sandbox/paths.js'
import type { Workspace } from '../workspace.js'
import type { KeepPlace } from './keeper.js'
import { isDraftOf, removeDrafts } from './kept-file.js'
import { resumeAtStart } from './resume.js'

/**
 * Resumes what the file has, if it exists, and keeps the workspace there from now on. No client may have used the workspace. If
 * this fails, the workspace is closed and the file is as it was.
 *
 * Without checkpoints nothing can be written while R is busy or once it has died, so `recover` is on unless it is refused.
 */
export async function keepAtPath(
  workspace: Workspace,
  given: string,
  { warn, recover = true }: { warn: KeepPlace['warn']; recover?: boolean },
): Promise<void> {
  if (recover) workspace.turnOnRecovery()
  let place: KeepPlace | undefined
  try {
    await workspace.ready
    if (workspace.launch.sandbox?.guardFile(given) === false)
      throw new ArfError('INVALID_PARAMS', `keep must be outside the folders that R can write, and ${given} is not`)
    place = takePlace(realPath(given), warn)
    const path = place.claim()
    workspace.writtenFiles.ignore((file) => file === path || isDraftOf(path, file))
    const resumed = existsSync(path) ? await workspace.run(resumeAtStart, { path }).value : undefined
    workspace.keepIn(place, resumed)
  } catch (error) {
    place?.close()
    await workspace.close('R failed to start')
    const { code, message } = error as ArfError
    if (code === 'INVALID_PARAMS') throw error
    throw new ArfError('STARTUP_FAILED', error instanceof ArfError ? message : `cannot keep in ${given}: ${message}`)
  }
}

function takePlace(path: string, warn: KeepPlace['warn']): KeepPlace {
  if (statSync(path, { throwIfNoEntry: false })?.isFile() === false) throw new Error('it is not a file')
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
  // The lock's file is never removed, since two sessions could then each lock a file of that name.
  const lock = addon().tryLock(`${path}.lock`)
  if (!lock) throw new Error('another session is keeping its workspace there')
  const place: KeepPlace = { claim: () => path, keepsEmpty: true, next: () => place, close: () => lock.release(), warn }
  try {
    removeDrafts(path)
  } catch (error) {
    place.close()
    throw error
  }
  return place
}
