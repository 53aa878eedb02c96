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
