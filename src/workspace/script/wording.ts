// What a script's heading and its summary say.
import { dirname } from 'node:path'

import type { Finding } from './checking.js'
import type { Heading } from './document.js'
import type { Script, Verdict } from './script.js'
import { file } from './tracing.js'

const MOST_LISTED = 20
const LONGEST_CODE = 120

const checks: Record<Verdict, string> = {
  same: 'Checked: a fresh R ran this code, and got the same result as the session.',
  different: 'Not proven: a fresh R ran this code, and got another result than the session.',
  failed: 'Not proven: this code failed in a fresh R.',
  ran: 'Not proven: a fresh R ran this code, but made nothing that can be compared.',
  unchecked: 'Not proven: this code has not been run in a fresh R.',
}

export function writeHeading(
  name: string | undefined,
  rVersion: string | null,
  { verdict, packages, inputs, uncompared }: Pick<Script, 'verdict' | 'packages' | 'inputs' | 'uncompared'>,
  finding: Finding,
): Heading {
  const made = listMadeFiles(finding)
  const software = [`R ${rVersion}`, ...packages.map((each) => `${each.name} ${each.version}`)]
  const facts = [
    checks[verdict],
    uncompared.length > 0 && `Not compared: ${listSome(uncompared)}`,
    `Made with ${software.join(', ')}`,
    inputs.length > 0 && `Reads ${listSome(inputs)}`,
    made.length > 0 && `Makes ${listSome(made)}. The check began without ${made.length > 1 ? 'these' : 'this'}.`,
    warnOfBlocked(finding),
  ]
  return {
    title: oneLine(`The code that made ${name ?? 'the workspace'}`),
    facts: facts.flatMap((fact) => (fact ? oneLine(fact) : [])),
  }
}

export function summarize(script: Omit<Script, 'summary'>, name: string | undefined, finding: Finding): string {
  const { verdict, extent, statements, differences, culprit, uncompared, masked, path, inputs } = script
  const { refused, notes, statements: kept, trace } = finding
  const subject = name === undefined ? 'the workspace' : `\`${name}\``
  const place = culprit && `line ${culprit.line}, \`${shorten(culprit.code)}\``
  const openings: Record<Verdict, string> = {
    same: `Proven: a fresh R ran this script, and ${subject} came out the same.`,
    different: `Not proven: a fresh R ran this script, and ${listSome(differences, '; ')}.${place ? ` The first statement to differ is at ${place}.` : ''}`,
    failed: `Not proven: in a fresh R this script failed${place ? ` at ${place}` : ''}: ${differences.join(' ').trim().replace(/\.$/, '')}.`,
    ran: 'Not proven: a fresh R ran this script, but it made nothing that can be compared.',
    unchecked: 'Not proven: this script has not been run.',
  }
  const isWrong = verdict === 'different' || verdict === 'failed'
  const unrun = [...(trace?.effects ?? [])].flatMap(([statement, { error, wasRefused, blocked }]) =>
    (blocked.length > 0 ||
      (error !== undefined && (wasRefused || statement.made.some((made) => inputs.includes(made))))) &&
    !kept.includes(statement)
      ? `\`${shorten(statement.code)}\``
      : [],
  )
  const dataFolder = kept.flatMap(({ data }) => (data ? dirname(data.shown) : []))[0]
  return [
    openings[verdict],
    uncompared.length > 0 &&
      `These hold a pointer, a connection or a secret, and were not compared: ${listSome(uncompared)}.`,
    isWrong && refused.length > 0 && `The check is confined, and could not ${listSome(refused, ' or ')}.`,
    warnOfBlocked(finding),
    ...notes,
    `It has ${statements.kept} of the session's ${statements.total} statements${extent === 'all' && verdict === 'same' ? ', since a shorter script did not suffice' : ''}.`,
    unrun.length > 0 &&
      `The check could not repeat ${listSome(unrun)}, so that is left out and its files were taken as they are.`,
    ...new Set(kept.flatMap(({ note }) => note ?? [])),
    masked.length > 0 && `A secret is masked in line${masked.length > 1 ? 's' : ''} ${masked.join(', ')}.`,
    path !== null && `It is written to ${path}${dataFolder ? `, and its data to ${dataFolder}` : ''}.`,
    path === null && dataFolder && 'It reads data that only the session has. Give a path to have that saved with it.',
  ]
    .filter(Boolean)
    .join(' ')
}

/** A script that adds to a file, as to a database, gives another result where that file exists already. */
function listMadeFiles({ statements, trace, verdict }: Finding): string[] {
  const changed = new Set(statements.flatMap((statement) => trace?.effects.get(statement)?.replaces ?? []))
  return verdict === 'unchecked' ? [] : (trace?.lasting ?? []).filter((path) => changed.has(file(path)))
}

function warnOfBlocked({ statements, trace }: Finding): string | false {
  const blocked = [...new Set(statements.flatMap((statement) => trace?.effects.get(statement)?.blocked ?? []))]
  return (
    blocked.length > 0 &&
    `Take care: with no sandbox this code changes ${listSome(blocked)}, which the check did not allow.`
  )
}

function listSome(all: string[], separator = ', '): string {
  const rest = all.length > MOST_LISTED ? ` and ${all.length - MOST_LISTED} more` : ''
  return all.slice(0, MOST_LISTED).join(separator) + rest
}

function shorten(code: string): string {
  const line = code.replace(/\s+/g, ' ')
  return line.length > LONGEST_CODE ? `${line.slice(0, LONGEST_CODE).toWellFormed()}...` : line
}

/** A line break in a name would end the comment, and make code of the rest. */
function oneLine(text: string): string {
  return text.replace(/\p{Cc}/gu, (character) => JSON.stringify(character).slice(1, -1))
}
