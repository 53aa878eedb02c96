// Learning what each statement reads and changes, by running all of them again in a fresh R.
import { isAbsolute } from 'node:path'

import { field, numbers, type RObject, strings } from '../../data/r-object.js'
import { SEED } from './drafting.js'
import { FreshR, type Outcome, type Site } from './fresh-r.js'
import { isTrue, texts, textsIn } from './helper-calls.js'
import type { Statement } from './statement.js'

/** A variable, a file, an attached package, or another part of R's state. */
export type Thing = `variable:${string}` | `file:${string}` | `package:${string}` | 'device' | 'last value'

export interface Effect {
  reads: Thing[]
  /** What it changes in part, and what it replaces whole. */
  alters: Thing[]
  replaces: Thing[]
  /** The handles that it may have used, such as connections, behind which anything may have changed. */
  handles: Thing[]
  /** It changed an option or the like, which any later code may depend on. */
  isSetting: boolean
  /** It showed nothing and changed nothing that can be seen, so it was probably run for some other effect. */
  isObscure: boolean
  /** It attaches packages, and would do the same at the top of the script. */
  canLead: boolean
  /** It left a device or a sink open. */
  isDiverted: boolean
  /** It changed the working folder. */
  hasMoved: boolean
  /** It failed this time, though not in the session. */
  error: string | undefined
  /** The check's sandbox kept it from writing a file or reaching a host. */
  wasRefused: boolean
  /** The files outside the project that it would change, if it ran with no sandbox. */
  blocked: string[]
  /** The hash of each variable that it changed. */
  digests: Map<string, number>
}

export interface Trace {
  /** A statement that has none is of no use to any script. */
  effects: Map<Statement, Effect>
  /** The files in the project that were made from nothing, which a script can do without at its start. */
  products: string[]
  /** Those of the products that are still there at the end, apart from folders. */
  lasting: string[]
  /** The files in the project that the code read before it wrote them. */
  rewritten: string[]
}

const MOST_COPIED = 20

export const variable = (name: string): Thing => `variable:${name}`
export const file = (path: string): Thing => `file:${path}`

/** Resolves with undefined if R died on the way. */
export async function traceStatements(site: Site, statements: Statement[]): Promise<Trace | undefined> {
  const omitted = statements.flatMap(({ made }) => made).filter((path) => !isAbsolute(path))
  const first = await traceToEnd(site, statements, omitted)
  if (!first?.rewritten.length) return first
  // The lineage doesn't always know which files the session made. If the code runs as well without these, they are its own.
  const second = await traceToEnd(site, statements, [...omitted, ...first.rewritten])
  const countErrors = ({ effects }: Trace) => [...effects.values()].filter(({ error }) => error !== undefined).length
  return second && countErrors(second) <= countErrors(first) ? second : first
}

async function traceToEnd(site: Site, statements: Statement[], omitted: string[]): Promise<Trace | undefined> {
  const left = new Set(statements)
  for (;;) {
    const pass = await FreshR.use(site, { omitted, statements }, (r) => traceOnce(r, left, site.copied))
    if (pass !== 'again') return pass
  }
}

/** It may find that it must start again, having taken from `statements` or added to `copied`. */
async function traceOnce(
  r: FreshR,
  statements: Set<Statement>,
  copied: Set<string>,
): Promise<Trace | 'again' | undefined> {
  const effects = new Map<Statement, Effect>()
  const [written, inputs, folders] = [new Set<string>(), new Set<string>(), new Set<string>()]
  let wasDiverted = false
  let divertedFiles: string[] = []
  await r.call('begin_trace')
  for (const statement of statements) {
    const outcome = await r.evaluate(statement.code)
    if (r.hasExited) return undefined
    const hasFailed = outcome.error !== undefined
    const isNewFailure = hasFailed && !statement.hasFailed
    const lacking = isNewFailure ? outcome.denied.filter((path) => !copied.has(path)) : []
    for (const path of lacking) copied.add(path)
    if (lacking.length > 0 && copied.size <= MOST_COPIED) return 'again'
    const files = texts([...written, ...outcome.changed])
    const seen = await r.call('observe_statement', { code: statement.code, has_failed: isNewFailure, files })
    const grown = textsIn(seen, 'grown').filter((path) => !outcome.changed.includes(path))
    const isDiverted = isTrue(seen, 'is_diverted')
    // A file that a device or a sink writes is finished by the statement that closes it.
    if (wasDiverted || isDiverted) divertedFiles.push(...outcome.changed)
    if (wasDiverted && !isDiverted) grown.push(...divertedFiles)
    if (!isDiverted) divertedFiles = []
    const effect = toEffect(statement, outcome, seen, { grown, wasDiverted, isDiverted })
    wasDiverted = isDiverted
    // Listing a folder that the code made is no input, and a renderer does that before it removes its scratch folders.
    for (const path of outcome.folders) folders.add(path)
    for (const path of outcome.inputs) if (!written.has(path) && !folders.has(path)) inputs.add(path)
    for (const path of isNewFailure ? [] : outcome.changed) written.add(path)

    if (statement.hasFailed && !hasFailed) {
      // It has done what it never did in the session, and so has spoilt this R.
      statements.delete(statement)
      if (effect.isSetting || [...effect.alters, ...effect.replaces].some((thing) => thing !== 'last value'))
        return 'again'
    } else if (effect.error === undefined) effects.set(statement, effect)
    else {
      // It may have been a download, which the check can't repeat. Its files are then the script's inputs.
      await r.call('bring_back_files', {
        paths: texts([...statement.made, ...outcome.changed].filter((path) => !isAbsolute(path))),
      })
      if (statement.isOwn) effects.set(statement, effect)
    }
  }
  const inProject = [...written].filter((path) => !isAbsolute(path))
  const rewritten = inProject.filter((path) => inputs.has(path))
  const products = inProject.filter((path) => !inputs.has(path))
  const lasting = strings(await r.call('keep_plain_files', { paths: texts(products) }))
  return { effects, products, lasting, rewritten }
}

function toEffect(
  statement: Statement,
  outcome: Outcome,
  seen: RObject,
  { grown, wasDiverted, isDiverted }: { grown: string[]; wasDiverted: boolean; isDiverted: boolean },
): Effect {
  const { code, callee, assigns, hasFailed, restores } = statement
  const variables = (name: string) => textsIn(seen, name).map(variable)
  const error = hasFailed ? undefined : outcome.error
  const [written, mutated, handles] = [variables('writes'), variables('mutated'), variables('handles')]
  const attached = textsIn(seen, 'attached') as Thing[]
  const hasDrawn = isTrue(seen, 'has_drawn')
  const setsSeed = callee === 'set.seed' || restores?.name === SEED
  const reads = [...variables('reads'), ...(textsIn(seen, 'used') as Thing[])]
  const alters = [...mutated, ...attached, ...[...grown, ...outcome.folders].map(file)]
  const replaces = [...written.filter((thing) => !mutated.includes(thing)), ...variables('removed')]
  reads.push(...outcome.opened.map(file))
  replaces.push(...(error === undefined ? outcome.changed.map(file) : assigns.map(variable)))
  if (setsSeed || hasDrawn) replaces.push(variable(SEED))
  if (!setsSeed && (hasDrawn || code.includes(SEED))) reads.push(variable(SEED))

  const isQuiet = !outcome.hasShown && outcome.error === undefined
  const isSetting = isTrue(seen, 'is_setting') || isTrue(seen, 'is_detached')
  const isObscure = isQuiet && !isSetting && alters.length + replaces.length === attached.length
  const canLead = attached.length > 0 && isTrue(seen, 'can_lead') && /^(library|require)$/.test(callee)
  const isPure = reads.every((thing) => thing.startsWith('package:')) && replaces.length === 0
  // A database says how many rows it has changed.
  if (outcome.error === undefined && ((isQuiet && written.length === 0) || isTrue(seen, 'is_count')))
    alters.push(...handles)
  if (wasDiverted) (written.length > 0 ? handles : alters).push('device')
  else if (isDiverted) replaces.push('device')
  if (wasDiverted && !isDiverted) reads.push('device')
  if (code.includes('.Last.value')) reads.push('last value')
  if (outcome.error === undefined) replaces.push('last value')

  const digests = numbers(field(seen, 'digests'))
  return {
    reads,
    alters,
    replaces,
    handles: outcome.error === undefined ? handles : [],
    isSetting,
    isObscure,
    canLead: canLead && isPure,
    isDiverted,
    hasMoved: isTrue(seen, 'has_moved'),
    error,
    wasRefused: outcome.refused.length > 0,
    blocked: outcome.blocked,
    digests: new Map(textsIn(seen, 'writes').map((name, at) => [name, digests[at] ?? 0])),
  }
}
