// Making a script from start to end: reading the session, checking, and writing.
import { resolve } from 'node:path'

import { ArfError } from '../../protocol/errors.js'
import { MASK } from '../../secrets/mask.js'
import type { ProcedureContext } from '../operations/operation.js'
import { Sequel } from '../sequel.js'
import { check, type Finding, leaveUnchecked } from './checking.js'
import { writePlain, writeQuarto } from './document.js'
import { texts } from './helper-calls.js'
import type { Script, ScriptWish } from './script.js'
import { Snapshot } from './snapshot.js'
import { summarize, writeHeading } from './wording.js'

export async function beginScript({ checkpoints }: ProcedureContext, wish: ScriptWish): Promise<Sequel<Script>> {
  const snapshot = await Snapshot.take(checkpoints.timeline, wish)
  return new Sequel(async (signal) => {
    try {
      await snapshot.open(signal)
      const finding = await checkIfAllowed(snapshot, wish.check, signal)
      const script = toScript(snapshot, wish.name, finding)
      await save(snapshot, script, finding)
      return script
    } finally {
      await snapshot.release()
    }
  })
}

async function checkIfAllowed(snapshot: Snapshot, isAsked: boolean | undefined, signal: AbortSignal): Promise<Finding> {
  if (isAsked === false) return leaveUnchecked(snapshot, 'No check was wanted.')
  const { launch, rVersion, project, exchange, since } = snapshot
  const site = { launch, rVersion, project, exchange, since, signal, copied: new Set<string>() }
  const attempt = (isConfined: boolean) =>
    check({ ...site, isConfined }, snapshot).catch((error: unknown) => {
      if (signal.aborted || !(error instanceof ArfError)) throw error
      return error
    })
  const giveUp = ({ message }: ArfError, advice = '') =>
    leaveUnchecked(snapshot, `The check could not run: ${message.replace(/\.$/, '')}.${advice}`)

  const confined = await attempt(true)
  if (!(confined instanceof ArfError)) return confined
  // The code of a confined session never runs outside a sandbox.
  if (confined.code !== 'STARTUP_FAILED' || launch.sandbox) return giveUp(confined)
  if (!isAsked)
    return giveUp(confined, ' With the option check set to true it runs unconfined, and repeats all that the code did.')
  const free = await attempt(false)
  return free instanceof ArfError ? giveUp(free) : { ...free, notes: ['The check was not confined.', ...free.notes] }
}

function toScript(snapshot: Snapshot, name: string | undefined, finding: Finding): Script {
  const { path, project, targets, draft } = snapshot
  const { verdict, extent, statements, differences, uncompared, culprit } = finding
  const packages = listPackages(snapshot, finding)
  const inputs = [...new Set([...statements.flatMap(({ data }) => data?.shown ?? []), ...finding.inputs])]
  const heading = writeHeading(name, snapshot.rVersion, { verdict, packages, inputs, uncompared }, finding)
  const { text, lines } =
    path && /\.qmd$/i.test(path)
      ? writeQuarto(heading, finding, { path, project, shown: targets.subject })
      : writePlain(heading, finding)
  const script = {
    text,
    path: path ?? null,
    verdict,
    extent,
    statements: {
      kept: statements.filter(({ isOwn }) => isOwn).length,
      total: draft.statements.filter(({ isOwn }) => isOwn).length,
    },
    differences,
    culprit: culprit ? { line: lines.get(culprit) ?? 0, code: culprit.code } : null,
    uncompared,
    packages,
    inputs,
    masked: text.split('\n').flatMap((line, at) => (line.includes(MASK) ? at + 1 : [])),
  }
  return { ...script, summary: summarize(script, name, finding) }
}

/** The packages that the code names or calls, apart from those that come with R. */
function listPackages({ versions, packages }: Snapshot, { statements, trace }: Finding): Script['packages'] {
  const names = statements.flatMap((statement) => {
    const { reads = [], alters = [] } = trace?.effects.get(statement) ?? {}
    const among = (things: string[]) => things.flatMap((thing) => /^package:(.*)/.exec(thing)?.[1] ?? [])
    const named = (trace ? among(alters) : packages).filter((name) => statement.code.includes(name))
    return [...named, ...among(reads), ...statement.packages]
  })
  return [...new Set(names)].sort().flatMap((name) => {
    const version = versions.get(name)
    return version ? { name, version } : []
  })
}

async function save(snapshot: Snapshot, { path, text }: Script, { statements }: Finding): Promise<void> {
  if (path === null) return
  const data = statements.flatMap((statement) => statement.data ?? [])
  const fields = {
    path,
    text,
    data_sources: texts(data.map(({ source }) => source)),
    data_paths: texts(data.map(({ shown }) => resolve(snapshot.project, shown))),
  }
  await snapshot
    .look((call) => call('write_script', fields))
    .catch(({ message }: Error) => {
      throw new ArfError('INVALID_PARAMS', `The script could not be written: ${message}`, undefined, 'kept')
    })
}
