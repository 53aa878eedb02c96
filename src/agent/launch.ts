import { spawn } from 'node:child_process'
import { realpathSync } from 'node:fs'
import { resolve as resolvePath } from 'node:path'

import { attempt } from '../attempt.js'
import { ArfError } from '../protocol/errors.js'
import { explainDenial } from './client.js'
import type { Place, Settings } from './record.js'

/** The one line that the background process prints. With no error, it or another process now serves the folder. */
export interface StartReport {
  error?: string
}

/**
 * A shell tool that times out kills its command's process group, or all of its descendants. This program starts the
 * session in a group of its own and then exits, so that the session is in neither.
 */
const DETACH = `require('node:child_process')
  .spawn(process.execPath, process.argv.slice(1), { detached: true, stdio: 'inherit', windowsHide: true })
  .unref()`

/** Starts the folder's session, unless another command gets there first. It settles when R is ready. */
export async function launch({ folder }: Place, { flags, variables }: Settings): Promise<void> {
  const command = [realpathSync(process.argv[1] as string), 'agent', 'start', '--serve', ...flags]
  const { ARF_IPC_SESSIONS_DIR: chosen } = process.env
  const env = { ...process.env, ...variables, ARF_IPC_SESSIONS_DIR: chosen && resolvePath(chosen) }
  const { error } = await new Promise<StartReport>((resolve, reject) => {
    const child = spawn(process.execPath, ['-e', DETACH, ...command], {
      cwd: folder,
      env,
      stdio: ['ignore', 'pipe', 'pipe'],
      windowsHide: true,
    })
    let [stdout, stderr] = ['', '']
    const fail = (cause: string) => reject(explainDenial(`Could not start a background process: ${cause}`))
    child.stderr.setEncoding('utf8').on('data', (text: string) => (stderr += text))
    child.stdout.setEncoding('utf8').on('data', (text: string) => {
      stdout += text
      // A module that `NODE_OPTIONS` loads may print lines of its own.
      const report = attempt(() => JSON.parse(stdout.split('\n').at(-2) ?? '') as StartReport, 'reading a report')
      if (report) resolve(report)
    })
    child.on('error', ({ message }) => fail(message))
    child.on('close', () => fail(stderr.trim() || 'it was killed'))
  })
  if (error !== undefined) throw new ArfError('STARTUP_FAILED', error)
}
