import { changeFolder } from '../workspace/operations/change-folder.js'
import type { Workspace } from '../workspace/workspace.js'

/** Changing R's working folder as a shell would. Each method resolves with the new folder. */
export class Folders {
  readonly #workspace: Workspace
  readonly #stack: string[] = []

  constructor(workspace: Workspace) {
    this.#workspace = workspace
  }

  /** The folder may be in quotes. With none, it is the home folder. */
  cd(folder: string): Promise<string> {
    return this.#workspace.run(changeFolder, { path: folder.replace(/^(["'])(.*)\1$/, '$2') || '~' }).value
  }

  async pushd(folder: string): Promise<string> {
    if (!folder) throw new Error('name the folder to go to')
    const left = this.#workspace.promptState?.cwd
    const reached = await this.cd(folder)
    if (left) this.#stack.push(left)
    return reached
  }

  async popd(): Promise<string> {
    const path = this.#stack.pop()
    if (path === undefined) throw new Error('there is no folder to go back to')
    return this.#workspace.run(changeFolder, { path }).value
  }
}
