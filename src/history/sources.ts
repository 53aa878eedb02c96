// Reading the histories that `arf history import` takes.
import { readFileSync } from 'node:fs'
import { basename } from 'node:path'

import { addon } from '../native/addon.js'
import { Connection } from './connection.js'
import { HISTORY_KINDS, type HistoryKind } from './files.js'

const LONGEST_COMMAND_LINES = 200

/** The columns of a history, apart from its id. */
export const COLUMNS = [
  'command_line',
  'start_timestamp',
  'session_id',
  'hostname',
  'cwd',
  'duration_ms',
  'exit_status',
  'more_info',
] as const

export type Row = Partial<Record<(typeof COLUMNS)[number], unknown>> & { kind: HistoryKind; command_line: string }

/** A reader for each format. It returns a file's rows, oldest first. */
export const sources = { r: readRhistory, radian: readRadian, arf: readDatabase }

const LINE_END = /\r\n?|\n/
/** radian stores a pasted CR as part of the command, so a CR ends a line only if what follows can start one. */
const RADIAN_LINE_END = /\r?\n|\r(?=[#+\r]|$)/

function readLines(path: string, lineEnd: RegExp): string[] {
  return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path)).split(lineEnd)
}

/** R writes each line by itself. The lines are joined into commands again, since a secret may be on the line after its name. */
function readRhistory(path: string): Row[] {
  const lines = readLines(path, LINE_END)
  if (lines.some((line) => line.includes('\0'))) throw new Error('it is not a text file')
  const parses = (code: string) => typeof addon().parseR(code) !== 'string'
  const rows: Row[] = []
  for (let start = 0, end; start < lines.length; start = end) {
    const last = Math.min(start + LONGEST_COMMAND_LINES, lines.length)
    for (end = start + 1; end <= last && !parses(lines.slice(start, end).join('\n'));) end++
    // A line that starts no command was a syntax error, or the start of a command that the user abandoned.
    if (end > last) end = start + 1
    rows.push({ kind: 'r', command_line: lines.slice(start, end).join('\n') })
  }
  return rows
}

/** An entry is a `# time:` line, a `# mode:` line, and the command's lines, each after a plus sign. */
function readRadian(path: string): Row[] {
  const rows: Row[] = []
  let heading: Omit<Row, 'command_line'> = { kind: 'r' }
  let open: Row | undefined
  for (const [index, line] of readLines(path, RADIAN_LINE_END).entries()) {
    if (line.startsWith('+')) {
      if (open) open.command_line += `\n${line.slice(1)}`
      else rows.push((open = { ...heading, command_line: line.slice(1) }))
      continue
    }
    if (open) heading = { kind: 'r' }
    open = undefined
    const [, key, value = ''] = /^# (time|mode): *(.*?)\s*$/.exec(line) ?? []
    if (key === 'time') heading.start_timestamp = Date.parse(value) || null
    else if (key === 'mode') heading.kind = value === 'shell' ? 'shell' : 'r'
    else if (!/^(#|\s*$)/.test(line)) throw new Error(`line ${index + 1} is not in radian's format`)
  }
  return rows
}

function readDatabase(path: string): Row[] {
  return new Connection(path, { isReadOnly: true }).closeAfter((connection) => readTables(connection, path))
}

/** A live history has the table `history`, and an export has `r` and `shell`. */
function readTables(connection: Connection, path: string): Row[] {
  const tables: [string, HistoryKind][] = [
    ['history', basename(path) === 'shell.db' ? 'shell' : 'r'],
    ...HISTORY_KINDS.map((kind): [string, HistoryKind] => [kind, kind]),
  ]
  const found = tables
    .map(([table, kind]) => {
      const present = connection.rows('select name from pragma_table_info(?)', [table]).flat()
      return { table, kind, columns: COLUMNS.filter((column) => present.includes(column)) }
    })
    .filter(({ columns }) => columns.includes('command_line'))
  if (found.length === 0) throw new Error('it holds no history')
  return found.flatMap(({ table, kind, columns }) =>
    connection
      .rows(`select ${columns.join(', ')} from ${table} order by rowid`)
      .map((row) => ({ ...Object.fromEntries(columns.map((name, at) => [name, row[at]])), kind }) as Row),
  )
}
