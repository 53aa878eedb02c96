// What `arf history` does to whole files. `rFile` is the path of `r.db`, and running sessions may have it open.
import { existsSync, rmSync, writeFileSync } from 'node:fs'

import { maskSecrets, maskSecretsInText } from '../secrets/mask.js'
import { Connection } from './connection.js'
import { openHistory } from './database.js'
import { HISTORY_KINDS, historyFile, type HistoryKind } from './files.js'
import { COLUMNS, type Row } from './sources.js'

const masks = { r: maskSecrets, shell: (command: string) => maskSecrets(maskSecretsInText(command)) }

const INSERT = `insert into history (${COLUMNS.join(', ')}) values (${COLUMNS.map(() => '?').join(', ')})`
const FIND_TIMED = 'select 1 from history where start_timestamp = ? and masked(command_line) = ? limit 1'
const FIND_UNTIMED = 'select 1 from history where command_line in (?, ?) limit 1'

/** A command is known if it is there with the same time or, when it has none, with any. */
export function importRows(rFile: string, rows: Row[]): { added: number; known: number } {
  const counts = { added: 0, known: 0 }
  for (const kind of HISTORY_KINDS) {
    const ofKind = rows.filter((row) => row.kind === kind && row.command_line.trim() !== '')
    if (ofKind.length === 0) continue
    const addAll = (connection: Connection) => {
      for (const given of ofKind) {
        const row = { more_info: '{}', ...given, command_line: masks[kind](given.command_line) }
        const time = row.start_timestamp ?? null
        const [query, first] = time === null ? [FIND_UNTIMED, given.command_line] : [FIND_TIMED, time]
        const isKnown = connection.rows(query, [first, row.command_line]).length > 0
        counts[isKnown ? 'known' : 'added']++
        if (!isKnown)
          connection.run(
            INSERT,
            COLUMNS.map((column) => row[column] ?? null),
          )
      }
    }
    open(kind, rFile).closeAfter((connection) => connection.transaction('immediate', () => addAll(connection)))
  }
  return counts
}

/** Writes a new database with the tables `r` and `shell`, and returns how many commands it has. */
export function exportTo(rFile: string, path: string): number {
  writeFileSync(path, '', { flag: 'wx', mode: 0o600 })
  try {
    return new Connection(path).closeAfter((target) => {
      const columns = `id integer primary key, command_line text not null, start_timestamp integer, session_id integer,
      hostname text, cwd text, duration_ms integer, exit_status integer, more_info text`
      for (const kind of HISTORY_KINDS) target.exec(`create table ${kind} (${columns})`)
      for (const kind of existingKinds(rFile)) {
        open(kind, rFile).closeAfter((source) => {
          source.run('attach ? as target', [path])
          source.exec(
            `insert into target.${kind} select id, masked(command_line), ${COLUMNS.slice(1).join(', ')} from history`,
          )
        })
      }
      return Number(target.value('select (select count(*) from r) + (select count(*) from shell)'))
    })
  } catch (error) {
    rmSync(path)
    throw error
  }
}

/** Returns how many commands hold the text. Unless it is a dry run, they are deleted and the files are rewritten. */
export function deleteMatching(rFile: string, text: string, isDryRun: boolean): number {
  let count = 0
  for (const kind of existingKinds(rFile)) {
    open(kind, rFile).closeAfter((connection) => {
      const matching = 'from history where instr(command_line, ?) > 0'
      count += connection.rows(isDryRun ? `select 1 ${matching}` : `delete ${matching} returning 1`, [text]).length
      if (isDryRun) return
      // Deleted text stays in free pages, in the index and in the log. This also runs when nothing matched, so that it
      // finishes an earlier attempt that failed here.
      connection.exec('vacuum')
      if (connection.value('pragma wal_checkpoint(truncate)') !== 0n)
        throw new Error(
          'the commands are deleted, but a program that is reading the file still has a copy. Run this again',
        )
    })
  }
  return count
}

function existingKinds(rFile: string): HistoryKind[] {
  return HISTORY_KINDS.filter((kind) => existsSync(historyFile(kind, rFile)))
}

function open(kind: HistoryKind, rFile: string): Connection {
  const connection = openHistory(historyFile(kind, rFile))
  connection.define('masked', masks[kind])
  return connection
}
