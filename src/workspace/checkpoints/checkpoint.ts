import { join } from 'node:path'

import { strings } from '../../data/r-object.js'
import { ArfError } from '../../protocol/errors.js'
import type { RLaunch } from '../../worker/launch.js'
import type { Origin } from '../../worker/process.js'
import type { TempFolder } from '../../worker/temp-folder.js'
import type { Worker } from '../../worker/worker.js'
import { Lineage } from '../lineage/lineage.js'
import { callHelper, callWorker } from '../worker-call.js'
import { checkImage, restoreImage, writeImage } from './image-file.js'

/** How a worker comes to have a workspace that was made earlier. */
export interface Source {
  readonly lineage: Lineage
  origin(folder: TempFolder | undefined): Origin
  /** The new worker's first job. `seed` starts a new random stream. It resolves with what was lost. */
  setUp(worker: Worker, seed?: number): Promise<string[]>
}

/** A workspace as it was at one moment. It can be used any number of times. */
export type Checkpoint = Source & {
  /** The temp folder that the workspace had, whose files its variables may name. */
  readonly folder: TempFolder
  readonly isAlive: boolean
  release(): Promise<void>
} & (
    | { readonly kind: 'fork'; readonly pid: number }
    | { readonly kind: 'image'; readonly path: string; /** Why it is not a fork. */ readonly obstacle: string }
  )

/** Makes a fork where that is safe, and otherwise an image. It refuses an image if `isQuick` finds that to be slow. */
export async function makeCheckpoint(
  { worker, lineage }: { worker: Worker; lineage: Lineage },
  isQuick?: () => Promise<boolean>,
): Promise<Checkpoint> {
  const fork = await forkIfSafe(worker, lineage)
  if (!('obstacle' in fork)) return fork
  if (isQuick && !(await isQuick())) throw noCheckpoint(tooLargeToSave(fork.obstacle))

  const { launch, folder } = worker
  // The image is kept apart from R's temp folder, which the user's code may empty.
  const store = folder.branch()
  const release = store.retain()
  // The name's prefix keeps the file out of what an undo takes back.
  const path = join(store.path, 'arf-checkpoint.arf')
  try {
    await writeImage(worker, path, { isDurable: false })
  } catch (error) {
    await release()
    throw error
  }
  return {
    kind: 'image',
    lineage,
    path,
    obstacle: fork.obstacle,
    folder,
    isAlive: true,
    origin: (given = folder) => ({ launch, folder: given }),
    setUp: (fresh, seed) => restoreImage(fresh, path, seed, fork.obstacle),
    release,
  }
}

export function noCheckpoint(message: string): ArfError {
  return new ArfError('NO_CHECKPOINT', message)
}

export function tooLargeToSave(obstacle: string): string {
  return `R can't be forked, since ${obstacle}, and its workspace is too large to save quickly`
}

/** An image that `save` wrote. It throws if the file is not one, and its checksum is checked while R starts. */
export function savedImage(path: string, launch: RLaunch, lineage = Lineage.ofImage): Source {
  const verified = checkImage(path)
  return {
    lineage,
    origin: () => ({ launch }),
    setUp: (fresh, seed) => verified.then(() => restoreImage(fresh, path, seed)),
  }
}

export async function forkIfSafe(worker: Worker, lineage: Lineage): Promise<Checkpoint | { obstacle: string }> {
  if (process.platform !== 'linux') return { obstacle: 'this system has no safe fork' }
  const { folder } = worker
  const releaseFolder = folder.keep()
  const { ending, value } = await callWorker(worker, { operation: 'checkpoint', text: '' })
  const fork = 'fork' in ending ? ending.fork : undefined
  if (!fork || 'obstacle' in fork) {
    await releaseFolder()
    value()
    return fork ?? { obstacle: 'R did not say why' }
  }
  const { sleeper } = fork
  return {
    kind: 'fork',
    lineage,
    folder,
    pid: sleeper.pid,
    get isAlive() {
      return sleeper.isAlive
    },
    origin: (given = folder) => ({ sleeper, folder: given }),
    setUp: async (copy, seed) => strings(await callHelper(copy, 'finish_waking', { seed })),
    release: async () => void (await Promise.all([sleeper.release(), releaseFolder()])),
  }
}
