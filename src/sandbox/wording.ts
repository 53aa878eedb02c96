// The words in which a person is asked to widen the sandbox, and in which the model hears the answer.
import { statSync } from 'node:fs'

import { attempt } from '../attempt.js'
import type { Allowance } from './refusals.js'

/** A longer target would push the question out of view, and a shortened one would not be what is granted. */
const LONGEST_TARGET = 300
/**
 * All but what is plainly visible, runs from left to right and means nothing inside Markdown's backticks. A space is
 * plain only between two other characters.
 */
const UNSAFE =
  /\p{Default_Ignorable_Code_Point}| (?= |$)|[^\w ./:@+,=~#%()[\]\-\p{sc=Latn}\p{sc=Grek}\p{sc=Cyrl}\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Hang}]/gu

export type Outcome = 'allowed' | 'denied' | 'unanswered' | 'failed'

export function canBeShown({ target }: Allowance): boolean {
  return show(target).length <= LONGEST_TARGET
}

/** The target has a line to itself, so that it can't pass for a part of the sentence. */
export function wordQuestion(allowance: Allowance): string {
  const { kind, target } = allowance
  const what = isFolder(allowance) ? 'everything in this folder' : 'this file'
  const action = {
    read: `read ${what}`,
    write: `read, change and delete ${what}`,
    net: 'connect to this host, and send it anything that R can read',
    env: 'have the secret in this environment variable',
  }[kind]
  return `The sandbox has stopped R code. For the rest of this session, may R ${action}?\n\n${show(target)}`
}

export function wordOutcome(allowance: Allowance, outcome: Outcome): string {
  const action = wordAction(allowance)
  // Landlock's rules decide which programs can be run, and are fixed when R starts.
  const limit =
    allowance.kind === 'read' && isFolder(allowance) ? ' A program in there can be run only after a restart.' : ''
  return {
    allowed: `The user has now allowed R to ${action} for this session, so no flag is needed. The workspace is kept and no code was run again, so you may try again.${limit}`,
    denied: `Permission for R to ${action} was asked for and not given. It won't be asked for again, so don't try again or look for a way round.`,
    unanswered: `Permission for R to ${action} was asked for, and no answer came. Nothing more is allowed.`,
    failed: `The user agreed that R may ${action}, but that has changed since they were asked or could not take effect. It is not allowed.`,
  }[outcome]
}

export function wordAction({ kind, target }: Allowance): string {
  return `${{ read: 'read', write: 'write', net: 'connect to', env: 'have the variable' }[kind]} ${show(target)}`
}

/** R chooses the target, so it must be inert in a terminal and in Markdown. No two targets are written alike. */
function show(target: string): string {
  return `\`${target.replace(UNSAFE, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`)}\``
}

function isFolder({ kind, target }: Allowance): boolean {
  return (kind === 'read' || kind === 'write') && attempt(() => statSync(target).isDirectory()) === true
}
