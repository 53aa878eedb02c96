import { randomBytes } from 'node:crypto'
import { mkdirSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { resolve } from 'node:path'

/**
 * Makes a private temp folder where an R with these variables would. `announce` gets each path before it is tried, so
 * that the folder is removed even if this process is killed at once.
 */
export function makeTempFolder(variables: NodeJS.ProcessEnv, cwd: string, announce: (path: string) => void): string {
  const { TMPDIR, TMP, TEMP } = variables
  let failure: unknown
  for (const parent of [TMPDIR, TMP, TEMP, process.platform === 'win32' ? tmpdir() : '/tmp']) {
    if (!parent) continue
    const path = resolve(cwd, parent, `Rtmp${randomBytes(6).toString('hex')}`)
    announce(path)
    try {
      mkdirSync(path, { mode: 0o700 })
      return path
    } catch (error) {
      failure = error
    }
  }
  throw failure
}

export function removeTempFolder(path: string): void {
  try {
    rmSync(path, { recursive: true, force: true })
  } catch {
    // R can leave files that we may not remove, and that is no reason to fail.
  }
}
