/** For a name that goes on a line of a terminal or a log, which a control character in it could rewrite. */
export function printable(name: string): string {
  return name.replace(/\p{Cc}/gu, (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`)
}
