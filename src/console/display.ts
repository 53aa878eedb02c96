// Showing someone else's code. Every character that could move the cursor, hide text or reorder it is spelled out.

import { normalizeCode } from '../workspace/code.js'
import type { LineEditor } from './line-editor.js'

type Painter = Pick<LineEditor, 'isPlain' | 'highlight' | 'paint'>

const NAMED: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' }
const UNPRINTABLE = /(?!\t)[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu
/** A look-alike letter could disguise what the person is approving. */
const NOT_ASCII = /[^ -~]/gu
const INVERSE = '\x1b[7m'
const RESET = '\x1b[0m'
const NARROWEST = 20

export function printable(line: string): string {
  return line.replace(UNPRINTABLE, spell)
}

export function asAscii(line: string): string {
  return line.replace(NOT_ASCII, spell)
}

/** The code after a label, as it would look had it been typed. */
export function echo(label: string, code: string, painter: Painter): string {
  const lines = cutIntoLines(normalizeCode(code).trimEnd(), UNPRINTABLE, painter).map(join)
  return `${painter.paint('arf.notice', label)} ${lines.join(`\n${' '.repeat(label.length + 1)}`)}`
}

/**
 * Lays code out for approval, in rows that each take exactly one row of the screen. Each row has a margin, so no code can
 * pass for a line of arf's own.
 */
export function layOut(code: string, columns: number, painter: Painter): string[] {
  const indented = normalizeCode(code)
    .trimEnd()
    .replace(/^\t+/gm, (tabs) => '  '.repeat(tabs.length))
  const lines = cutIntoLines(indented, NOT_ASCII, painter)
  const digits = String(lines.length).length
  const margin = (number: string) => `  ${number.padStart(digits)} | `
  const width = Math.max(columns, NARROWEST) - margin('').length - 1
  return lines.flatMap((line, index) =>
    wrap(line, width).map((row, at) => painter.paint('arf.notice', margin(at === 0 ? `${index + 1}` : '')) + join(row)),
  )
}

type Run = [style: string, text: string]

function cutIntoLines(code: string, unsafe: RegExp, painter: Painter): Run[][] {
  const lines: Run[][] = [[]]
  const splitter = new RegExp(`(${unsafe.source})`, 'u')
  for (const { color, text } of painter.highlight(code)) {
    // The parts at odd places are the unsafe characters.
    for (const [at, part] of text.split(splitter).entries()) {
      if (part === '\n') lines.push([])
      else if (at % 2 === 1) lines.at(-1)?.push([painter.isPlain ? '' : INVERSE, spell(part)])
      else if (part) lines.at(-1)?.push([color, part])
    }
  }
  return lines
}

function wrap(line: Run[], width: number): Run[][] {
  const rows: Run[][] = [[]]
  let room = width
  for (const [style, text] of line) {
    for (let start = 0; start < text.length;) {
      if (room === 0) rows.push([])
      const part = text.slice(start, start + (room ||= width))
      rows.at(-1)?.push([style, part])
      room -= part.length
      start += part.length
    }
  }
  return rows
}

function join(runs: Run[]): string {
  return runs.map(([style, text]) => (style ? style + text + RESET : text)).join('')
}

function spell(character: string): string {
  return NAMED[character] ?? `\\u{${character.codePointAt(0)?.toString(16)}}`
}
