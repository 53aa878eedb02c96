import { MASK, maskSecrets, maskSecretsInText } from './mask.js'

/** A shorter one, such as a menu's number, is no secret, and masking it would spoil all the output. */
const SHORTEST_KNOWN = 4
/** A string in a list, as `print()` or `str()` shows it: all before the string, the item's name, and the string. */
const LIST_ITEM = /(\$ ?([\w.]+)(?:\n\[1\]| *: chr) )("(?:[^"\\\n]|\\.)*")/g

/** Masks what R has printed. `known` are texts that have been learnt to be secret, and are masked wherever they stand alone. */
export function outputMasker(known: string[]): (output: string) => string {
  // R prints a string with its quotes and backslashes escaped.
  const forms = known
    .filter(({ length }) => length >= SHORTEST_KNOWN)
    .flatMap((text) => [text.replace(/["\\]/g, '\\$&'), text])
  const choices = forms
    .sort((one, other) => other.length - one.length)
    .map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'))
  const anyKnown = choices.length > 0 ? new RegExp(`(?<![A-Za-z])(?:${choices.join('|')})(?![A-Za-z])`, 'g') : undefined
  const maskItem = (whole: string, before: string, name: string, text: string) =>
    maskSecrets(`${name} = ${text}`).endsWith(text) ? whole : `${before}"${MASK}"`
  return (output) =>
    maskSecrets(maskSecretsInText((anyKnown ? output.replace(anyKnown, MASK) : output).replace(LIST_ITEM, maskItem)))
}
