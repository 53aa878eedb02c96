// Showing someone else's code. Every character that could move the cursor, hide text or reorder it is spelled out.

import { normalizeCode } from '../workspace/code.js'

const NAMED: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' }

export const hasColor = !process.env.NO_COLOR && process.env.TERM !== 'dumb'

export function approvalRequest(code: string): string {
  const prefix = paint('36', '# [arf]')
  // All but printable ASCII is escaped, since a look-alike letter could disguise what the person is approving.
  const shown = escape(code, /[^ -~]/gu)
  const question = paint('1;33', 'Press y to approve, any other key declines:')
  return `${paint('36', '# [arf] IPC send request:')}\n  ${paint('33', shown)}\n${prefix} ${question} `
}

export function agentEcho(code: string): string {
  return echo('agent>', code)
}

export function undoneEcho(code: string): string {
  return echo('Undone:', code)
}

export function printable(line: string): string {
  return escape(line, /(?!\t)[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu)
}

function echo(label: string, code: string): string {
  const lines = normalizeCode(code).trimEnd().split('\n').map(printable)
  return `${paint('36', label)} ${lines.join(`\n${' '.repeat(label.length + 1)}`)}`
}

function escape(text: string, unsafe: RegExp): string {
  return text.replace(
    unsafe,
    (character) => `\x1b[7m${NAMED[character] ?? `\\u{${character.codePointAt(0)?.toString(16)}}`}\x1b[27m`,
  )
}

function paint(style: string, text: string): string {
  return hasColor ? `\x1b[${style}m${text}\x1b[0m` : text
}
