import { Option, UsageError } from 'clipanion'

import { checkSandboxOptions, type SandboxOptions } from '../../sandbox/options.js'

export interface SandboxFlags {
  sandbox: boolean | undefined
  isolate: boolean
  net: boolean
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

export function allowOption(what: keyof typeof descriptions): string[] {
  return Option.Array(`--allow-${what}`, [], { description: `${descriptions[what]}; repeatable` })
}

export function isolateOption(): boolean {
  return Option.Boolean('--isolate', false, {
    description:
      'Let a confined R read only the system, R and its own folders, and reach only the hosts that are allowed',
  })
}

export function netOption(): boolean {
  return Option.Boolean('--net', true, { description: '--no-net lets a confined R reach no host, not even CRAN' })
}

/** The first of the flags that need a sandbox, if any was given. */
export function firstSandboxFlag(flags: SandboxFlags): string | undefined {
  const lists = { read: flags.allowRead, write: flags.allowWrite, net: flags.allowNet, env: flags.allowEnv }
  const [widened] = Object.entries(lists).find(([, list]) => list.length > 0) ?? []
  return widened ? `--allow-${widened}` : flags.isolate ? '--isolate' : flags.net ? undefined : '--no-net'
}

/** `isOn` is the command's default. */
export function readSandboxFlags(flags: SandboxFlags, isOn: boolean): SandboxOptions | false {
  const { isolate, allowRead: read, allowWrite: write, allowNet, allowEnv: env } = flags
  if (!flags.net && allowNet.length > 0)
    throw new UsageError('--no-net allows no host, so it does not go with --allow-net.')
  try {
    if (flags.sandbox ?? isOn) return checkSandboxOptions({ isolate, read, write, net: flags.net && allowNet, env })
  } catch (error) {
    throw new UsageError(`${(error as Error).message}.`)
  }
  const flag = firstSandboxFlag(flags)
  if (!flag) return false
  const effect = flag.startsWith('--allow-') ? 'widens' : 'narrows'
  throw new UsageError(`${flag} ${effect} the sandbox, and this R has none.${isOn ? '' : ' Add --sandbox.'}`)
}
