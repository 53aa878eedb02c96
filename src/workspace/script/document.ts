// A script as text: plain R, or a Quarto document.
import { dirname, relative, sep } from 'node:path'

import type { Finding } from './checking.js'
import { codeOf, isChosenSeed, type Statement, toSymbol } from './statement.js'

export interface Document {
  text: string
  /** The line, from 1, at which each statement's code starts. */
  lines: Map<Statement, number>
}

export interface Heading {
  title: string
  /** Sentences, each of one line. */
  facts: string[]
}

type Part = string | Statement

const FAILED = '# This failed in the session too, but had changed something by then.\n'

export function writePlain({ title, facts }: Heading, finding: Finding): Document {
  const comments = [title, ...facts].map((line) => `# ${line}\n`)
  return assemble([...comments, ...toGroups(finding, false).flatMap((group) => ['\n', ...group])])
}

/** `shown` is a variable to print at the end. */
export function writeQuarto(
  { title, facts }: Heading,
  finding: Finding,
  { path, project, shown }: { path: string; project: string; shown: string | undefined },
): Document {
  const root = relative(dirname(path), project).replaceAll(sep, '/')
  const rootSetting = root ? `knitr:\n  opts_knit:\n    root.dir: ${JSON.stringify(root)}\n` : ''
  const chunks: Part[][] = [...toGroups(finding, true), ...(shown === undefined ? [] : [[`${toSymbol(shown)}\n`]])]
  const ticks = finding.statements.flatMap(({ code }) => code.match(/`{3,}/g) ?? []).map(({ length }) => length + 1)
  const fence = '`'.repeat(Math.max(3, ...ticks))
  return assemble([
    `---\ntitle: ${JSON.stringify(toMarkdown(title))}\nformat: html\nengine: knitr\n${rootSetting}---\n\n`,
    ...facts.map((fact) => `- ${toMarkdown(fact)}\n`),
    ...chunks.flatMap((chunk) => [`\n${fence}{r}\n`, ...chunk, `${fence}\n`]),
  ])
}

/** A name must stay text, and not become markup or inline code. */
function toMarkdown(text: string): string {
  return text.replace(/[\\`*_<>[\]{}$@~^]/g, '\\$&')
}

/** The statements of one request stay together. knitr closes devices and resets the working folder after each chunk. */
function toGroups({ statements, trace }: Finding, areChunks: boolean): Statement[][] {
  const groups: Statement[][] = []
  let hasMoved = false
  for (const [at, statement] of statements.entries()) {
    const previous = statements[at - 1]
    const [before, effect] = [previous && trace?.effects.get(previous), trace?.effects.get(statement)]
    hasMoved ||= !trace || before?.hasMoved === true
    const isBound = areChunks && (hasMoved || before?.isDiverted)
    const isAlike =
      previous?.group === statement.group ||
      (previous && isChosenSeed(previous)) ||
      (before?.canLead && effect?.canLead)
    if (previous && (isBound || isAlike)) groups.at(-1)?.push(statement)
    else groups.push([statement])
  }
  return groups
}

function assemble(parts: Part[]): Document {
  const lines = new Map<Statement, number>()
  let [text, line, lastComment] = ['', 1, '']
  const add = (piece: string) => {
    text += piece
    line += piece.split('\n').length - 1
  }
  for (const part of parts) {
    if (typeof part === 'string') add(part)
    else {
      add((!part.isOwn && part.above === lastComment ? '' : part.above) + (part.hasFailed ? FAILED : ''))
      lastComment = part.above
      lines.set(part, line)
      add(`${codeOf(part)}${part.beside}\n`)
    }
  }
  return { text, lines }
}
