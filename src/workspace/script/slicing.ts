// Choosing the statements that some variables and files depend on.
import { isWithin } from '../../sandbox/paths.js'
import { SEED } from './drafting.js'
import { isChosenSeed, type Statement } from './statement.js'
import { type Effect, type Thing, variable } from './tracing.js'

type Effects = Map<Statement, Effect>

/**
 * How much is kept besides what the targets were seen to depend on.
 * - `seen`: only the settings.
 * - `likely`: also whatever may have had an effect that can't be seen, as `theme_set()` has.
 * - `all`: all that ran in the main R, and that can run again.
 */
export type Breadth = 'seen' | 'likely' | 'all'

/** Returns the statements in the order that the script has them. */
export function slice(effects: Effects, targets: Thing[], breadth: Breadth): Statement[] {
  const needed = new Set(targets)
  const kept: Statement[] = []
  for (const [statement, effect] of [...effects].reverse()) {
    const { reads, alters, replaces, handles, isSetting, isObscure, error, blocked } = effect
    const changes = [...alters, ...replaces, ...(breadth === 'seen' ? [] : handles)]
    const isSound = !statement.hasFailed && error === undefined
    // What the sandbox stopped would happen for real when the user ran the script, so it is never kept on a guess.
    const isHarmless = isSound && blocked.length === 0
    const isAmbient = kept.length > 0 && ((isSound && isSetting) || (breadth !== 'seen' && isHarmless && isObscure))
    const isWanted = breadth === 'all' && isHarmless && !statement.isAside && !isChosenSeed(statement)
    if (!isWanted && !isAmbient && !changes.some((thing) => isNeeded(thing, needed))) continue
    kept.push(statement)
    for (const thing of replaces) needed.delete(thing)
    for (const thing of reads) needed.add(thing)
    // A file is written in a folder that an earlier statement may have made.
    for (const thing of changes)
      if (thing.startsWith('file:')) for (const folder of foldersAround(thing)) needed.add(folder)
  }
  return withPackagesFirst(withSeedsAtDraws(withoutIdleRestores(kept.reverse(), effects), effects), effects)
}

/** A folder that was listed depends on all that is in it. One that is needed only to exist is marked by a last slash. */
function isNeeded(thing: Thing, needed: Set<Thing>): boolean {
  if (needed.has(thing)) return true
  if (!thing.startsWith('file:')) return false
  if (needed.has(`${thing}/` as Thing) || (needed.has('file:.') && !thing.startsWith('file:/'))) return true
  return [...needed].some((other) => !other.endsWith('/') && (isWithin(thing, other) || isWithin(other, thing)))
}

function foldersAround(thing: Thing): Thing[] {
  return Array.from(thing.matchAll(/\//g), ({ index }) => thing.slice(0, index + 1) as Thing)
}

function withoutIdleRestores(statements: Statement[], effects: Effects): Statement[] {
  const idle = new Set<Statement>()
  for (const [at, statement] of statements.entries()) {
    if (!statement.restores) continue
    const { name, savedBy } = statement.restores
    const between = statements.slice(statements.indexOf(savedBy) + 1, at)
    if (!between.some((other) => effects.get(other)?.replaces.includes(variable(name))))
      idle.add(statement).add(savedBy)
  }
  return statements.filter((statement) => !idle.has(statement))
}

/** arf chooses a seed for a whole request, and it reads best just before the statement that draws from it. */
function withSeedsAtDraws(statements: Statement[], effects: Effects): Statement[] {
  let waiting: Statement[] = []
  return statements.flatMap((statement) => {
    if (isChosenSeed(statement)) waiting = [statement]
    const isDraw = effects.get(statement)?.reads.includes(variable(SEED))
    return isChosenSeed(statement) ? [] : [...(isDraw ? waiting.splice(0) : []), statement]
  })
}

/** Packages mask each other, so none overtakes another. Nor does one overtake a change to where packages are found. */
function withPackagesFirst(statements: Statement[], effects: Effects): Statement[] {
  const leading = new Set<Statement>()
  for (const statement of statements) {
    const { canLead, alters = [] } = effects.get(statement) ?? {}
    if (canLead) leading.add(statement)
    else if (alters.some((thing) => thing.startsWith('package:')) || /\.libPaths|renv::|detach/.test(statement.code))
      break
  }
  return [...leading, ...statements.filter((statement) => !leading.has(statement))]
}
