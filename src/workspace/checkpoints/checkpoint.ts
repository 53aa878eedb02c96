import { join } from 'node:path'

import { ArfError } from '../../protocol/errors.js'
import type { Origin } from '../../worker/process.js'
import type { TempFolder } from '../../worker/temp-folder.js'
import { finishWaking, forkWorker, restoreImage } from '../operations/copying.js'
import type { Operation } from '../operations/operation.js'
import { IMAGE_HEADER_BYTES, writeImage } from './image-file.js'
import type { Stage } from './stage.js'

/** How a worker comes to have a workspace that was made earlier. */
export interface Source {
  origin(folder: TempFolder | undefined): Origin
  /** Rejects if what the workspace would be made from is damaged. */
  readonly isSound?: Promise<void>
  /** The worker's first request. `seed` starts a new random stream, and the value says what was lost. */
  readonly setUp: Operation<{ seed?: number }, string[]>
}

/** A workspace as it was at one moment. It can be used any number of times. */
export interface Checkpoint extends Source {
  readonly kind: 'fork' | 'image'
  /** The temp folder that the workspace had, whose files its variables may name. */
  readonly folder: TempFolder
  /** A fork's process. */
  readonly pid?: number
  readonly isAlive: boolean
  release(): Promise<void>
}

/** Makes a fork where that is safe, and otherwise an image. With `isQuick` it refuses an image that would be slow. */
export async function makeCheckpoint(stage: Stage, isQuick: boolean): Promise<Checkpoint> {
  const forked = process.platform === 'linux' ? await tryFork(stage) : 'this system has no safe fork'
  if (typeof forked !== 'string') return forked

  const { launch } = stage
  const { folder } = stage.worker
  // The image is kept apart from R's temp folder, which the user's code may empty.
  const store = folder.branch()
  const release = store.hold()
  const path = join(store.path, 'checkpoint.arf')
  try {
    if (!(await writeImage(stage, path, { isQuick, isDurable: false })))
      throw new ArfError(
        'NO_CHECKPOINT',
        `R could not be forked, since ${forked}, and its workspace was too large to save quickly`,
      )
  } catch (error) {
    await release()
    throw error
  }
  const setUp = restoreImage(path, IMAGE_HEADER_BYTES)
  return {
    kind: 'image',
    folder,
    isAlive: true,
    origin: (given = folder) => ({ launch, folder: given }),
    setUp,
    release,
  }
}

/** Returns the obstacle if there can be no fork. */
async function tryFork(stage: Stage): Promise<Checkpoint | string> {
  const { folder } = stage.worker
  const releaseFolder = folder.keep()
  const step = stage.step(forkWorker, null)
  const ending = await step.settled
  const sleeper = ending?.outcome === 'exited' ? undefined : ending?.forked
  if (typeof sleeper !== 'object') {
    await releaseFolder()
    await step.value
    return sleeper ?? 'R did not say why'
  }
  return {
    kind: 'fork',
    folder,
    pid: sleeper.pid,
    get isAlive() {
      return sleeper.isAlive
    },
    origin: (given = folder) => ({ sleeper, folder: given }),
    setUp: finishWaking,
    release: async () => void (await Promise.all([sleeper.release(), releaseFolder()])),
  }
}
