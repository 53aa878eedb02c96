/** For a command that a message suggests. */
export function quoteForShell(word: string): string {
  return /^[\w.:]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`
}
