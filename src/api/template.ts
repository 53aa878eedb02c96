import { dirname } from 'node:path'

import { strings, vectorOf } from '../data/r-object.js'
import { ignoring } from '../debug.js'
import type { Release } from '../ref-count.js'
import { Compartment } from '../worker/compartment.js'
import { Family } from '../worker/family.js'
import { encodeHelper } from '../worker/helpers.js'
import type { RLaunch } from '../worker/launch.js'
import type { TempFolder } from '../worker/temp-folder.js'
import type { Worker } from '../worker/worker.js'
import type { Checkpoint, Source } from '../workspace/checkpoints/checkpoint.js'
import { takeCheckpoint } from '../workspace/operations/checkpoint.js'
import type { Operation } from '../workspace/operations/operation.js'
import { traits } from '../workspace/operations/traits.js'
import { callHelper } from '../workspace/worker-call.js'
import type { Workspace } from '../workspace/workspace.js'
import { branch, whenReady } from './branch.js'
import type { Session } from './session.js'
import { sessionOn, type StartOptions, startWorkspace } from './start.js'

/** R code, or a function that prepares the session that it is given. */
export type Setup = string | ((session: Session) => unknown)

const listLibraries: Operation<null, string[]> = {
  ...traits.internal,
  name: 'listLibraries',
  encode: () => encodeHelper('list_libraries'),
  decode: strings,
}

/** A workspace that has been set up once, and that a pool's sessions are forks of. */
export class Template {
  readonly #workspace: Workspace
  /** Where the setup's packages are. A session goes on reading them, since R loads a package's code as it is used. */
  readonly #libraries: string[]
  #checkpoint: Promise<Checkpoint>

  static async start(options: StartOptions, setup: Setup | undefined): Promise<Template> {
    const workspace = await startWorkspace({ ...options, ownerPaths: { pool: { role: 'template' } } })
    return Template.of(workspace, async () => {
      const session = sessionOn(workspace, options)
      await (typeof setup === 'string' ? session.eval(setup) : setup?.(session))
    })
  }

  /** Takes the workspace over. */
  static async of(workspace: Workspace, prepare?: () => Promise<void>): Promise<Template> {
    try {
      await prepare?.()
      const template = new Template(workspace, workspace.sandbox ? await workspace.run(listLibraries, null).value : [])
      await template.#checkpoint
      return template
    } catch (error) {
      await workspace.close('The setup failed')
      throw error
    }
  }

  private constructor(workspace: Workspace, libraries: string[]) {
    this.#workspace = workspace
    this.#libraries = libraries
    this.#checkpoint = this.#takeCheckpoint()
  }

  /** `cwd` is a working folder for the fork, in place of the template's. */
  async fork(cwd?: string): Promise<Workspace> {
    // The kernel kills a checkpoint first when memory runs out.
    this.#checkpoint = this.#checkpoint.catch(ignoring("making a pool's checkpoint")).then(async (checkpoint) => {
      if (checkpoint?.isAlive) return checkpoint
      await checkpoint?.release()
      return this.#takeCheckpoint()
    })
    const checkpoint = await this.#checkpoint
    if (cwd === undefined && !this.#workspace.sandbox) return branch(this.#workspace, checkpoint, false)

    // Whatever the new workspace has not retained by the end is removed.
    const releases: Release[] = []
    try {
      const launch = await this.#launchFor(checkpoint, cwd)
      if (launch.sandbox) releases.push(launch.sandbox.refCount.retain())
      const tempRoot = checkpoint.folder.branch()
      releases.push(tempRoot.retain())
      const { source, folder } = this.#sourceFor(checkpoint, launch, tempRoot)
      releases.push(folder.retain())
      return await whenReady(this.#workspace.branchAs(launch, source, folder))
    } finally {
      await Promise.all(releases.map((release) => release()))
    }
  }

  async close(reason: string): Promise<void> {
    await (await this.#checkpoint.catch(ignoring("making a pool's checkpoint")))?.release()
    await this.#workspace.close(reason)
  }

  async #takeCheckpoint(): Promise<Checkpoint> {
    return this.#workspace.run(takeCheckpoint, null).value
  }

  /** A session keeps this launch for good, so a restart or an image gives it an R within the same bounds. */
  async #launchFor(checkpoint: Checkpoint, given: string | undefined): Promise<RLaunch> {
    const { launch } = this.#workspace
    if (!launch.sandbox) return { ...launch, cwd: given ?? launch.cwd }
    const releases: Release[] = []
    const release = async () => void (await Promise.all(releases.map((each) => each())))
    const makeFolder = () => {
      const folder = checkpoint.folder.branch()
      releases.push(folder.retain())
      return folder.path
    }
    try {
      // The pool's folder may be the service's own, and is no place for an isolated session.
      const cwd = given ?? (launch.sandbox.status.isolate ? makeFolder() : undefined)
      const inherited = [checkpoint.folder.path, ...(checkpoint.kind === 'image' ? [dirname(checkpoint.path)] : [])]
      const parts = { cwd, store: makeFolder(), inherited, libraries: this.#libraries, release }
      return { ...launch, cwd: cwd ?? launch.cwd, sandbox: await launch.sandbox.openForSession(parts) }
    } catch (error) {
      await release()
      throw error
    }
  }

  /** A fork stays under the template's guard, in a compartment. An R that starts from an image has a guard of its own. */
  #sourceFor(checkpoint: Checkpoint, launch: RLaunch, tempRoot: TempFolder): { source: Source; folder: TempFolder } {
    const origin = checkpoint.origin(undefined)
    const sleeper = 'sleeper' in origin ? origin.sleeper : undefined
    const family = sleeper?.family instanceof Family ? new Compartment(sleeper.family, launch, tempRoot) : undefined
    const folder = tempRoot.nest(family)
    const cwd = launch.cwd === this.#workspace.launch.cwd ? undefined : launch.cwd
    const source: Source = {
      origin: () => (sleeper ? { sleeper, folder, family } : { launch, folder }),
      async setUp(worker, seed) {
        const lost = await checkpoint.setUp(worker, seed)
        await moveIn(worker, cwd, sleeper?.family.env ?? worker.family.env)
        return lost
      },
    }
    return { source, folder }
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
