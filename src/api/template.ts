import { ignoring } from '../debug.js'
import type { Checkpoint } from '../workspace/checkpoints/checkpoint.js'
import { takeCheckpoint } from '../workspace/operations/checkpoint.js'
import type { Workspace } from '../workspace/workspace.js'
import { branch } from './branch.js'
import type { Session } from './session.js'
import { sessionOn, type StartOptions, startWorkspace } from './start.js'

/** R code, or a function that prepares the session that it is given. */
export type Setup = string | ((session: Session) => unknown)

/** A workspace that has been set up once, and that a pool's sessions are forks of. */
export class Template {
  readonly #workspace: Workspace
  #checkpoint: Promise<Checkpoint>

  static async start(options: StartOptions, setup: Setup): Promise<Template> {
    const workspace = await startWorkspace(options)
    try {
      const session = sessionOn(workspace, options)
      await (typeof setup === 'string' ? session.eval(setup) : setup(session))
      const template = new Template(workspace)
      await template.#checkpoint
      return template
    } catch (error) {
      await workspace.close('The setup failed')
      throw error
    }
  }

  private constructor(workspace: Workspace) {
    this.#workspace = workspace
    this.#checkpoint = this.#takeCheckpoint()
  }

  async fork(): Promise<Workspace> {
    // The kernel kills a checkpoint first when memory runs out.
    this.#checkpoint = this.#checkpoint.catch(ignoring("making a pool's checkpoint")).then(async (checkpoint) => {
      if (checkpoint?.isAlive) return checkpoint
      await checkpoint?.release()
      return this.#takeCheckpoint()
    })
    return branch(this.#workspace, await this.#checkpoint, false)
  }

  async close(reason: string): Promise<void> {
    await (await this.#checkpoint.catch(ignoring("making a pool's checkpoint")))?.release()
    await this.#workspace.close(reason)
  }

  async #takeCheckpoint(): Promise<Checkpoint> {
    return this.#workspace.run(takeCheckpoint, null).value
  }
}
