import { Option } from 'clipanion'
import { cascade, isInInclusiveRange, isInteger, isNumber } from 'typanion'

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
export function recoverOption(isOn: boolean): boolean {
  const description = 'Keep a checkpoint from before each request, to undo it or survive a crash'
  return Option.Boolean('--recover', isOn, {
    description: isOn ? `${description}. --no-recover turns that off` : description,
  })
}

export function restoreOption(): string | undefined {
  return Option.String('--restore-from', { description: 'Start from an image that `arf ipc save` or `save()` wrote' })
}
