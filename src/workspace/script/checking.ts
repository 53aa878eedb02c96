// Trying ever longer scripts, until one gives what the session has.
import { isAbsolute } from 'node:path'

import { strings } from '../../data/r-object.js'
import { MASK } from '../../secrets/mask.js'
import type { Draft } from './drafting.js'
import type { Site } from './fresh-r.js'
import { texts } from './helper-calls.js'
import { type Proof, prove, type Targets } from './proving.js'
import type { Script } from './script.js'
import type { Snapshot } from './snapshot.js'
import { type Breadth, slice } from './slicing.js'
import type { Statement } from './statement.js'
import { file, type Thing, type Trace, traceStatements, variable } from './tracing.js'

export interface Finding extends Proof {
  statements: Statement[]
  extent: Script['extent']
  trace?: Trace
  /** Sentences for the reader. */
  notes: string[]
}

export async function check(site: Site, snapshot: Snapshot): Promise<Finding> {
  const { draft, variables, packages, isWhole } = snapshot
  const trace = await traceStatements(site, draft.statements)
  const { targets, secrets } = await chooseTargets(snapshot, trace)
  const things = [...[...targets.variables, ...secrets].map(variable), ...targets.files.map(file)]
  if (isWhole) things.push(...packages.map((name): Thing => `package:${name}`))
  const gone = trace ? listOverwrittenInputs(site, trace, things) : []
  if (gone.length > 0)
    return leaveUnchecked(
      snapshot,
      `Its code read ${gone.join(', ')} and then overwrote that, so what it began from is gone.`,
      trace,
    )
  const breadths: Breadth[] = ['seen', 'likely', 'all']
  const candidates = breadths.flatMap((breadth) =>
    trace ? { statements: slice(trace.effects, things, breadth), isAll: breadth === 'all' } : [],
  )
  if (!trace || draft.statements.some(({ isAside }) => isAside))
    candidates.push({ statements: listSurvivors(draft, trace), isAll: true })

  let best: Finding | undefined
  const trial = { site, trace, targets, variables, saveEssences: (names: string[]) => snapshot.saveEssences(names) }
  for (const [at, { statements, isAll }] of candidates.entries()) {
    if (candidates.slice(0, at).some((earlier) => areSame(earlier.statements, statements))) continue
    const proof = await prove(trial, statements)
    const uncompared = [...proof.uncompared, ...secrets]
    if (!best || countFaults(proof) < countFaults(best))
      best = { ...proof, uncompared, statements, extent: isAll ? 'all' : 'needed', trace, notes: [] }
    if (countFaults(best) === 0) return best
  }
  const notes = best?.extent === 'needed' ? ['All the code that was not undone did no better.'] : []
  return { ...(best as Finding), notes: [...notes, ...draft.gaps] }
}

export function leaveUnchecked({ draft }: Snapshot, why: string, trace?: Trace): Finding {
  const proof: Proof = { verdict: 'unchecked', differences: [], uncompared: [], inputs: [], refused: [] }
  return { ...proof, statements: listSurvivors(draft, trace), extent: 'all', trace, notes: [why, ...draft.gaps] }
}

/** A check would begin from such a file as it is now. It might well get the same result, and that would show nothing. */
function listOverwrittenInputs({ copied }: Site, { effects, rewritten }: Trace, things: Thing[]): string[] {
  const reads = slice(effects, things, 'seen').flatMap((statement) => effects.get(statement)?.reads ?? [])
  const used = new Set([...things, ...reads])
  return rewritten.filter((path) => !copied.has(path) && used.has(file(path)))
}

/** A statement that the sandbox stopped is left out too, unless it assigns something. */
function listSurvivors({ withMergedData }: Draft, trace: Trace | undefined): Statement[] {
  const wasBlocked = (statement: Statement) => Boolean(trace?.effects.get(statement)?.blocked.length)
  return withMergedData.filter((each) => !each.hasFailed && (each.assigns.length > 0 || !wasBlocked(each)))
}

/** In a script of the whole workspace, the variables that hold `secrets` are made but can't be the same. */
async function chooseTargets(
  snapshot: Snapshot,
  trace: Trace | undefined,
): Promise<{ targets: Targets; secrets: string[] }> {
  const { targets, isWhole, draft, project } = snapshot
  if (!isWhole) return { targets, secrets: [] }
  const masked = new Set(draft.statements.flatMap(({ code, assigns }) => (code.includes(MASK) ? assigns : [])))
  const products = trace?.products.filter((path) => !isAbsolute(path)) ?? []
  const files = strings(
    await snapshot.look((call) => call('keep_plain_files', { paths: texts(products), folder: project })),
  )
  return {
    targets: { variables: targets.variables.filter((name) => !masked.has(name)), files },
    secrets: targets.variables.filter((name) => masked.has(name)),
  }
}

function areSame(one: Statement[], other: Statement[]): boolean {
  return one.length === other.length && one.every((statement, at) => statement === other[at])
}

function countFaults({ verdict, differences }: Proof): number {
  return verdict === 'failed' ? Infinity : differences.length
}
