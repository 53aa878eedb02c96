// The words for a script that has failed, for a person and for GitHub Actions.
import { relative, resolve } from 'node:path'

import { printable } from '../../printable.js'

export interface Failure {
  headline: string
  line?: number | null
  /** Outermost call first. */
  traceback?: string[]
}

export function isOnGitHub(): boolean {
  return process.env.GITHUB_ACTIONS === 'true'
}

export function describeFailure(path: string, { headline, line, traceback = [] }: Failure): string {
  const calls = traceback.map((frame, index) => `  ${index + 1}. ${frame}\n`).join('')
  return `${printable(path)}${line ? `:${line}` : ''}: ${headline}\n${calls && `Traceback, outermost call first:\n${calls}`}`
}

/** GitHub reads a command only at the start of a line, and takes a path from the repository's root. */
export function annotate(path: string, { headline, line }: Failure): string {
  const file = relative(process.env.GITHUB_WORKSPACE ?? '.', resolve(path)).replaceAll('\\', '/')
  const place = `file=${file.replace(/[%\r\n:,]/g, encodeURIComponent)}${line ? `,line=${line}` : ''}`
  return `::error ${place}::${escapeForGitHub(headline)}\n`
}

export function escapeForGitHub(text: string): string {
  return text.replace(/[%\r\n]/g, encodeURIComponent)
}
