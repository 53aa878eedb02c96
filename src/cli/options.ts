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
