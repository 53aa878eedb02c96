import { ignoring } from '../debug.js'
import { branchApart } from '../workspace/branch-apart.js'
import type { Checkpoint } from '../workspace/checkpoints/checkpoint.js'
import { takeCheckpoint } from '../workspace/operations/checkpoint.js'
import { listLibraries } from '../workspace/operations/list-libraries.js'
import type { Workspace } from '../workspace/workspace.js'
import { branch, whenReady } from './branch.js'
import type { Session } from './session.js'
import { sessionOn, type StartOptions, startWorkspace } from './start.js'

/** R code, or a function that prepares the session that it is given. */
export type Setup = string | ((session: Session) => unknown)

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
    return whenReady(await branchApart(this.#workspace, checkpoint, { cwd, libraries: this.#libraries }))
  }

  async close(reason: string): Promise<void> {
    await (await this.#checkpoint.catch(ignoring("making a pool's checkpoint")))?.release()
    await this.#workspace.close(reason)
  }

  async #takeCheckpoint(): Promise<Checkpoint> {
    return this.#workspace.run(takeCheckpoint, null).value
  }
}
