import { dirname, join } from 'node:path'

export const HISTORY_KINDS = ['r', 'shell'] as const

/** R code and shell commands have a file each, in one folder. */
export type HistoryKind = (typeof HISTORY_KINDS)[number]

export function historyFile(kind: HistoryKind, rFile: string): string {
  return join(dirname(rFile), `${kind}.db`)
}
