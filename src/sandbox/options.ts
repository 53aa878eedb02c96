import { ArfError } from '../protocol/errors.js'
import { readAllowedHosts } from './hosts.js'

/** What to allow beyond the defaults. Relative paths start at the session's working folder. */
export interface SandboxOptions {
  /** Hidden files or folders that R may read. */
  read?: readonly string[]
  /** Files or folders that R may write. */
  write?: readonly string[]
  /** Each is `HOST`, `HOST:PORT`, `*.DOMAIN`, or `*` for the whole network. */
  net?: readonly string[]
  /** Variables that R gets even though they are named as secrets. */
  env?: readonly string[]
}

/** It throws for anything unknown, since a misspelt option must not pass for one that is in force. */
export function checkSandboxOptions(given: true | SandboxOptions): Required<SandboxOptions> {
  const options = { read: [], write: [], net: [], env: [] }
  if (given === true) return options
  if (typeof given !== 'object' || given === null || Array.isArray(given))
    throw new ArfError('INVALID_PARAMS', 'sandbox must be true, false, or an object of read, write, net and env')
  for (const [name, list] of Object.entries(given)) {
    if (!Object.hasOwn(options, name))
      throw new ArfError('INVALID_PARAMS', `sandbox has no option ${name}, only read, write, net and env`)
    if (list === undefined) continue
    if (!Array.isArray(list) || !list.every((item) => typeof item === 'string' && /^[^\0]+$/.test(item)))
      throw new ArfError('INVALID_PARAMS', `sandbox.${name} must be an array of strings, none of them empty`)
    const odd = name === 'env' ? (list as string[]).find((variable) => /[\s,=]/.test(variable)) : undefined
    if (odd) throw new ArfError('INVALID_PARAMS', `${JSON.stringify(odd)} is not the name of one variable`)
    if (name === 'net') readAllowedHosts(list as string[])
    Object.assign(options, { [name]: [...list] })
  }
  return options
}
