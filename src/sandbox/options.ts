import { ArfError } from '../protocol/errors.js'
import { readAllowedHosts } from './hosts.js'

/** Something that the sandbox has refused, and that could be allowed for the rest of the session. */
export interface SandboxRequest {
  kind: 'read' | 'write' | 'net' | 'env'
  /** An absolute path with no links in it, `HOST:PORT`, or a variable's name. R chose it, so it can hold any character. */
  target: string
  /** A question for a person, in which the target is inert in a terminal and in Markdown. */
  question: string
}

/** True allows it, and false is a no that is remembered. Undefined means that no one answered. */
export type Ask = (request: SandboxRequest) => boolean | undefined | Promise<boolean | undefined>

/** How a sandbox differs from the defaults. Relative paths start at the session's working folder. */
export interface SandboxOptions {
  /** R reads only the system, R, its libraries and its own folders. Other files, hosts and variables must be listed. */
  isolate?: boolean
  /** Hidden files or folders that R may read. */
  read?: readonly string[]
  /** Files or folders that R may write. */
  write?: readonly string[]
  /** Each is `HOST`, `HOST:PORT`, `*.DOMAIN`, or `*` for the whole network. False allows no host, not even CRAN. */
  net?: readonly string[] | false
  /** Variables that R gets even though they are named as secrets. */
  env?: readonly string[]
  /** Decides whether to allow more, when code has been refused. The call that was refused waits for the answer. */
  ask?: Ask | false
}

/** It throws for anything unknown, since a misspelt option must not pass for one that is in force. */
export function checkSandboxOptions(given: true | SandboxOptions): Required<SandboxOptions> {
  const options = { isolate: false, read: [], write: [], net: [], env: [], ask: false as const }
  if (given === true) return options
  if (typeof given !== 'object' || given === null || Array.isArray(given))
    throw new ArfError(
      'INVALID_PARAMS',
      'sandbox must be true, false, or an object of isolate, read, write, net, env and ask',
    )
  for (const [name, list] of Object.entries(given)) {
    if (!Object.hasOwn(options, name))
      throw new ArfError('INVALID_PARAMS', `sandbox has no option ${name}, only isolate, read, write, net, env and ask`)
    if (list === undefined) continue
    if (name === 'isolate' && typeof list !== 'boolean')
      throw new ArfError('INVALID_PARAMS', `sandbox.isolate must be true or false, not ${JSON.stringify(list)}`)
    if (name === 'ask' && list !== false && typeof list !== 'function')
      throw new ArfError('INVALID_PARAMS', `sandbox.ask must be a function, not ${typeof list}`)
    if (name === 'isolate' || name === 'ask' || (name === 'net' && list === false)) {
      Object.assign(options, { [name]: list })
      continue
    }
    if (!Array.isArray(list) || !list.every((item) => typeof item === 'string' && /^[^\0]+$/.test(item)))
      throw new ArfError('INVALID_PARAMS', `sandbox.${name} must be an array of strings, none of them empty`)
    const odd = name === 'env' ? (list as string[]).find((variable) => /[\s,=]/.test(variable)) : undefined
    if (odd) throw new ArfError('INVALID_PARAMS', `${JSON.stringify(odd)} is not the name of one variable`)
    if (name === 'net') readAllowedHosts(list as string[])
    Object.assign(options, { [name]: [...list] })
  }
  return options
}

/** Whether R may reach the package hosts without their being listed. */
export function allowsPackageHosts({ isolate, net }: SandboxOptions): boolean {
  return !isolate && net !== false
}
