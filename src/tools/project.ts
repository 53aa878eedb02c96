import { realpathSync } from 'node:fs'
import { homedir } from 'node:os'
import { isAbsolute, relative, resolve, sep } from 'node:path'

import { attempt } from '../attempt.js'
import { ArfError } from '../protocol/errors.js'
import { expandHome } from '../sandbox/paths.js'

/**
 * The folder that R works in, and so the one that it may write. Some clients start a server there. Others start it in
 * the home folder or in one of their own, and name the project in their roots.
 */
export class Project {
  readonly #given: string | undefined
  readonly #startFolder = attempt(() => process.cwd())
  #roots: string[] = []
  #entered: string | undefined
  /** Whether the folder has changed since the model was last told of it. */
  #hasMoved = false

  /** `given` is the value of `--project`. */
  constructor(given: string | undefined) {
    this.#given = given === undefined || isUnfilled(given) ? undefined : resolve(expandHome(given, homedir()))
  }

  get isGiven(): boolean {
    return this.#given !== undefined
  }

  /** Whether the folder is worth starting R in before the client has named its roots. */
  get isLikely(): boolean {
    return this.isGiven || (this.#startFolder !== undefined && canBeProject(this.#startFolder))
  }

  /** It is undefined if nothing names a folder, and the one that arf was started in has been deleted. */
  get folder(): string | undefined {
    // A link to the project is followed once, so that R can't widen its sandbox by changing the link and restarting.
    if (this.#given) return this.#entered ?? attempt(() => realpathSync(this.#given as string)) ?? this.#given
    const start = this.#startFolder
    const isStartInRoot = start !== undefined && this.isLikely && this.#roots.some((root) => isInside(start, root))
    return isStartInRoot ? start : (this.#roots.find(canBeProject) ?? start)
  }

  /** The folder of the latest R that arf started. */
  get entered(): string | undefined {
    return this.#entered
  }

  /** `folders` exist, and are free of links. */
  setRoots(folders: string[]): void {
    this.#roots = folders
  }

  /** Makes the folder this process's own, since the choice of R and the sandbox's rules are read from there. */
  enter(): void {
    const { folder } = this
    if (folder === undefined || folder === this.#entered) return
    try {
      process.chdir(folder)
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException
      const problem =
        { ENOENT: 'does not exist', ENOTDIR: 'is not a folder' }[code ?? ''] ?? `can't be used: ${message}`
      throw new ArfError('STARTUP_FAILED', `the project ${folder} ${problem}`)
    }
    this.#hasMoved = this.#entered !== undefined
    this.#entered = folder
  }

  /** Returns the new folder, once, after R has moved from one that the model knew. */
  takeMove(): string | undefined {
    const folder = this.#hasMoved ? this.#entered : undefined
    this.#hasMoved = false
    return folder
  }
}

/** An editor with no folder open leaves a variable such as `${workspaceFolder}` as it is, or makes it empty. */
function isUnfilled(path: string): boolean {
  return path === '' || /^\$\{[^}]*}$/.test(path)
}

function canBeProject(folder: string): boolean {
  return !isInside(attempt(() => realpathSync(homedir())) ?? homedir(), folder)
}

/** A folder is inside itself. */
function isInside(path: string, folder: string): boolean {
  const way = relative(folder, path)
  return way.split(sep)[0] !== '..' && !isAbsolute(way)
}
