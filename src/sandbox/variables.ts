// The variables that R gets, from the environment and from the user's `.Renviron`.
import { existsSync, readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'

import { expandHome, isWithin, realPath } from './paths.js'

const SECRET_NAME =
  /secret|passw(?:or)?d|passphrase|credential|token(?!i[sz])|key(?:s|id)?(?![a-z])|apikey|(?:^|_)(?:pat|pass|pw|auth|cookie)(?:_|$)|.(?<!^old)pwd(?![a-z])|sshpass/i
/** A URL or a database's connection string. */
const PASSWORD_IN_VALUE = /:\/\/[^\s/@:]*:[^\s/@]+@|(?:^|[;\s"'?&])(?:pwd|password)=\S/i
/** One setting, which goes on after a line that ends in a backslash. */
const SETTING = /^[ \t]*([^\s#=][^=\n]*?)[ \t]*=[ \t]*((?:.*\\\n)*.*)$/gm

export interface Setting {
  name: string
  /** As it is written, with any quotes and references. */
  value: string
}

export function isSecret({ name, value }: Setting): boolean {
  return (
    SECRET_NAME.test(name.replace(/(?<=[a-z])(?=[A-Z])/g, '_')) ||
    SECRET_NAME.test(name) ||
    PASSWORD_IN_VALUE.test(value)
  )
}

/**
 * Reads the file that R would, as `?Startup` describes it. A project's may have come with a download, so it isn't trusted
 * to lead elsewhere or to say what R needs.
 */
export function readRenviron(
  env: NodeJS.ProcessEnv,
  cwd: string,
  home: string,
): { settings: Setting[]; isTrusted: boolean } {
  const [ofProject, ofUser] = [join(cwd, '.Renviron'), join(home, '.Renviron')]
  const isOfProject = !env.R_ENVIRON_USER && existsSync(ofProject) && realPath(ofProject) !== realPath(ofUser)
  const path = isOfProject ? ofProject : resolve(cwd, expandHome(env.R_ENVIRON_USER || ofUser, home))
  let text = ''
  try {
    if (!isOfProject || isWithin(realPath(path), cwd)) text = readFileSync(path, 'utf8')
  } catch {
    // R too goes without a file that it can't read.
  }
  const lines = text.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n')
  const settings = [...lines.matchAll(SETTING)].map(([, name = '', value = '']) => ({ name, value }))
  return { settings, isTrusted: !isOfProject }
}

/** Returns the variables as they are once R has read the settings. */
export function applySettings(env: NodeJS.ProcessEnv, settings: Setting[]): NodeJS.ProcessEnv {
  const result = { ...env }
  for (const { name, value } of settings) {
    const expand = (_: string, variable: string, fallback = '') => result[variable] || fallback
    result[name] = value
      .replace(/\$\{(\w+)(?::?-([^}]*))?\}/g, expand)
      .trim()
      .replace(/["']/g, '')
  }
  return result
}
