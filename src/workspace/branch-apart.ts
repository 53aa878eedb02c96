// Starting a pool's session from its template, with a working folder and a sandbox of its own.
import { dirname } from 'node:path'

import { vectorOf } from '../data/r-object.js'
import type { Release } from '../ref-count.js'
import { Compartment } from '../worker/compartment.js'
import { Family } from '../worker/family.js'
import type { RLaunch } from '../worker/launch.js'
import type { Worker } from '../worker/worker.js'
import type { Checkpoint, Source } from './checkpoints/checkpoint.js'
import { callHelper } from './worker-call.js'
import type { Workspace } from './workspace.js'

export interface ApartOptions {
  /** A working folder in place of the template's. */
  cwd: string | undefined
  /** Where the template's packages are. */
  libraries: string[]
}

/** A fork stays under the template's guard, in a compartment. An R that starts from an image has a guard of its own. */
export async function branchApart(
  template: Workspace,
  checkpoint: Checkpoint,
  options: ApartOptions,
): Promise<Workspace> {
  // Whatever the new workspace has not retained by the end is removed.
  const held: Release[] = []
  try {
    const launch = await launchApart(template.launch, checkpoint, options)
    if (launch.sandbox) held.push(launch.sandbox.refCount.retain())
    const tempRoot = checkpoint.folder.branch()
    held.push(tempRoot.retain())

    const origin = checkpoint.origin(undefined)
    const sleeper = 'sleeper' in origin ? origin.sleeper : undefined
    const family = sleeper?.family instanceof Family ? new Compartment(sleeper.family, launch, tempRoot) : undefined
    if (family) held.push(family.refCount.retain())
    const folder = tempRoot.nest(family)
    held.push(folder.retain())

    const source: Source = {
      lineage: checkpoint.lineage,
      origin: () => (sleeper ? { sleeper, folder, family } : { launch, folder }),
      async setUp(worker, seed) {
        const lost = await checkpoint.setUp(worker, seed)
        const isMoved = options.cwd !== undefined || launch.cwd !== template.launch.cwd
        await moveIn(worker, isMoved ? launch.cwd : undefined, sleeper?.family.env ?? worker.family.env)
        return lost
      },
    }
    return template.branchAs(launch, source, folder)
  } finally {
    void releaseAll(held)
  }
}

/** A session keeps this launch for good, so a restart or an image gives it an R within the same bounds. */
async function launchApart(launch: RLaunch, checkpoint: Checkpoint, options: ApartOptions): Promise<RLaunch> {
  if (!launch.sandbox) return { ...launch, cwd: options.cwd ?? launch.cwd }
  const held: Release[] = []
  const makeFolder = () => {
    const folder = checkpoint.folder.branch()
    held.push(folder.retain())
    return folder.path
  }
  try {
    // The pool's folder may be the service's own, and is no place for an isolated session.
    const cwd = options.cwd ?? (launch.sandbox.status.isolate ? makeFolder() : undefined)
    const sandbox = await launch.sandbox.openForSession({
      cwd,
      store: makeFolder(),
      inherited: [checkpoint.folder.path, ...(checkpoint.kind === 'image' ? [dirname(checkpoint.path)] : [])],
      libraries: options.libraries,
      release: () => releaseAll(held),
    })
    return { ...launch, cwd: cwd ?? launch.cwd, sandbox }
  } catch (error) {
    await releaseAll(held)
    throw error
  }
}

/** Gives a copy of the template the folder, the variables and the library that it would have been started with. */
async function moveIn(worker: Worker, folder: string | undefined, templatesEnv: NodeJS.ProcessEnv): Promise<void> {
  const { env } = worker.family
  const changed = Object.keys({ ...templatesEnv, ...env }).filter((name) => env[name] !== templatesEnv[name])
  const names = changed.filter((name) => env[name] !== undefined)
  const text = (values: unknown[]) => vectorOf('character', values)
  await callHelper(worker, 'move_in', {
    folder,
    names: text(names),
    values: text(names.map((name) => env[name])),
    unset: text(changed.filter((name) => !names.includes(name))),
    library: worker.launch.sandbox && env.ARF_SANDBOX_LIBRARY,
  })
}

async function releaseAll(held: Release[]): Promise<void> {
  await Promise.all(held.map((release) => release()))
}
