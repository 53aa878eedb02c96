import { invalid } from './error.js'

/**
 * The variables that `isolated` keeps: those that most programs need, and none that could be a secret or inject code.
 */
const HARMLESS = /^(HOME|LANG|LC_.*|LOGNAME|PATH|SHELL|SSL_CERT_.*|TMPDIR|TMP|TEMP|TZ|USER)$/

/** Few programs run on Windows without these. Names there ignore case, so they are matched in upper case. */
const HARMLESS_ON_WINDOWS =
  /^(APPDATA|COMSPEC|LOCALAPPDATA|PATH|PATHEXT|SYSTEMDRIVE|SYSTEMROOT|USERNAME|USERPROFILE|WINDIR)$/

export type EnvironmentPolicy = 'isolated' | 'inherit'

/** A variable's value, or null, undefined or false to unset it. */
export type EnvironmentChanges = Record<string, string | null | undefined | false>

export function buildEnvironment(policy: EnvironmentPolicy, changes: EnvironmentChanges = {}): Record<string, string> {
  if (policy !== 'isolated' && policy !== 'inherit') throw invalid('envPolicy', '"isolated" or "inherit"', policy)
  const isWindows = process.platform === 'win32'
  const spell = (name: string) => (isWindows ? name.toUpperCase() : name)
  const isKept = (name: string) =>
    policy === 'inherit' || HARMLESS.test(name) || (isWindows && HARMLESS_ON_WINDOWS.test(name))
  const all = Object.entries(process.env).map(([name, value = '']) => [spell(name), value] as const)
  const variables = new Map(all.filter(([name]) => isKept(name)))
  for (const [given, value] of Object.entries(changes)) {
    const name = spell(given)
    if (!/^[^=\0]+$/.test(name)) throw invalid('A name in env', 'text without "=" or NUL', name)
    if (value === null || value === undefined || value === false) variables.delete(name)
    // The value isn't shown, since it may be a secret.
    else if (typeof value !== 'string' || value.includes('\0'))
      throw invalid(`env.${name}`, 'text without NUL', `this ${typeof value}`)
    else variables.set(name, value)
  }
  return Object.fromEntries(variables)
}
