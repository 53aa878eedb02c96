import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { join } from 'node:path'

import { ArfError } from '../protocol/errors.js'

const USUAL_HOMES = ['/opt/R/current/lib/R', '/usr/lib/R', '/usr/lib64/R', '/usr/local/lib/R']

export function findRHome(): string {
  let onPath
  try {
    onPath = execFileSync('R', ['RHOME'], { encoding: 'utf8' }).trim()
  } catch {}
  const home = [process.env.R_HOME, onPath, ...USUAL_HOMES].find(
    (path) => path && existsSync(join(path, 'lib/libR.so')),
  )
  if (!home) throw new ArfError('STARTUP_FAILED', 'R was not found')
  return home
}
