import { Option, UsageError } from 'clipanion'

import { checkSandboxOptions, type SandboxOptions } from '../../sandbox/options.js'

export interface SandboxFlags {
  sandbox: boolean | undefined
  allowRead: string[]
  allowWrite: string[]
  allowNet: string[]
  allowEnv: string[]
}

const descriptions = {
  read: 'Let a confined R read this hidden path',
  write: 'Let a confined R write in this path',
  net: 'Let a confined R reach HOST, HOST:PORT, or * for any',
  env: 'Give a confined R this variable, though it is named as a secret',
}

export function allowOption(what: keyof SandboxOptions): string[] {
  return Option.Array(`--allow-${what}`, [], { description: `${descriptions[what]}; repeatable` })
}

/** `isOn` is the command's default. */
export function readSandboxFlags(flags: SandboxFlags, isOn: boolean): SandboxOptions | false {
  const options = { read: flags.allowRead, write: flags.allowWrite, net: flags.allowNet, env: flags.allowEnv }
  try {
    if (flags.sandbox ?? isOn) return checkSandboxOptions(options)
  } catch (error) {
    throw new UsageError(`${(error as Error).message}.`)
  }
  const [widened] = Object.entries(options).find(([, list]) => list.length > 0) ?? []
  if (widened)
    throw new UsageError(`--allow-${widened} widens the sandbox, and this R has none.${isOn ? '' : ' Add --sandbox.'}`)
  return false
}
