import { Option, UsageError } from 'clipanion'
import { cascade, isInInclusiveRange, isInteger, isNumber } from 'typanion'

import { limits } from '../protocol/limits.js'

export function integerOption(
  name: string,
  description: string,
  least: number,
  most = Number.MAX_SAFE_INTEGER,
): number | undefined {
  return Option.String(name, {
    description,
    validator: cascade(isNumber(), isInteger(), isInInclusiveRange(least, most)),
  })
}

export function pidOption(description: string): number | undefined {
  return integerOption('--pid', description, 1, 2 ** 31 - 1)
}

export function vanillaOption(): boolean {
  return Option.Boolean('--vanilla', false, { description: 'Start R without its profiles and environment files' })
}

/** `isOn` is the default, which the flag's `--no-` form turns off. */
export const RECOVER_DESCRIPTION = 'Keep a checkpoint from before each request, to undo it or survive a crash'

export function recoverOption(): boolean {
  return Option.Boolean('--recover', true, { description: `${RECOVER_DESCRIPTION}. --no-recover turns that off` })
}

export function restoreOption(): string | undefined {
  return Option.String('--restore-from', { description: 'Start from an image that `arf ipc save` or `save()` wrote' })
}

export function memoryOption(description: string): string | undefined {
  return Option.String('--max-memory', { description })
}

/** Returns the bytes that `--max-memory` stands for. */
export function readMemoryCap(text: string | undefined): number | undefined {
  if (text === undefined) return undefined
  const [, count, prefix = ''] = /^(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?$/i.exec(text) ?? []
  const bytes = Math.round(Number(count) * 1024 ** ['', 'k', 'm', 'g', 't'].indexOf(prefix.toLowerCase()))
  if (bytes >= limits.leastMemoryBytes) return bytes
  throw new UsageError(
    `--max-memory takes a size of ${limits.leastMemoryBytes / 2 ** 20}M or more, such as 4G, not ${JSON.stringify(text)}.`,
  )
}
