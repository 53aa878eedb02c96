import type { History } from './history.js'

/** How far back a loaded line is looked for. A profile that loads the same file at every start must not pile up copies. */
const SEARCHED_COMMANDS = 20_000

/**
 * Serves R's `savehistory()` and `loadhistory()`: adds the lines that the history lacks, and returns its last `wanted`
 * commands, oldest first. A history that can't be read counts as empty, and has been reported already.
 */
export async function recall(
  history: History,
  { added, wanted, allSessions }: { added: string[]; wanted: number; allSessions: boolean },
): Promise<string[]> {
  const last = async (limit: number) =>
    limit > 0 ? (await history.query({ limit, allSessions }).catch(() => [])).map(({ command }) => command) : []

  const known = new Set(added.length > 0 ? (await last(SEARCHED_COMMANDS)).flatMap((text) => text.split('\n')) : [])
  for (const command of added.filter((line) => !known.has(line)))
    await history.record({ command, startedAt: Date.now(), cwd: null, durationMs: null, exitStatus: null })
  return (await last(wanted)).reverse()
}
