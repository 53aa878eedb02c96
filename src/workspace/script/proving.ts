// Running a script in a fresh R, and comparing what it makes with what the session has.
import { items, numbers, strings } from '../../data/r-object.js'
import { maskSecretsInText } from '../../secrets/mask.js'
import { FreshR, type Site } from './fresh-r.js'
import { list, texts } from './helper-calls.js'
import type { Verdict } from './script.js'
import { slice } from './slicing.js'
import { codeOf, type Statement } from './statement.js'
import { file, type Trace, variable } from './tracing.js'

export interface Targets {
  variables: string[]
  /** From the project. */
  files: string[]
  /** The variable that was asked for. The others are then those that its code refers to. */
  subject?: string
}

export interface Proof {
  verdict: Verdict
  differences: string[]
  culprit?: Statement
  uncompared: string[]
  inputs: string[]
  /** What the check kept the script from, in words. */
  refused: string[]
}

export interface Trial {
  site: Site
  trace: Trace | undefined
  targets: Targets
  /** Has the session save what these variables hold, and resolves with a path for each. */
  saveEssences(names: string[]): Promise<string[]>
  /** All the variables that the session has. */
  variables: string[]
}

export function prove(trial: Trial, statements: Statement[]): Promise<Proof> {
  const { site, trace, targets } = trial
  const omitted = [...(trace?.products ?? statements.flatMap(({ made }) => made)), ...targets.files]
  const watched = statements.map((statement) => [...(trace?.effects.get(statement)?.digests.keys() ?? [])])
  return FreshR.use(site, { omitted, statements }, async (r): Promise<Proof> => {
    await r.call('follow_script', { names: list(watched.map(texts)) })
    const { error, inputs: opened, refused } = await r.runScript(statements.map(codeOf).join('\n'))
    const digests = r.hasExited ? undefined : items(await r.call('list_followed_digests')).map(numbers)
    const inputs = r.hasExited ? [] : strings(await r.call('keep_plain_files', { paths: texts(opened) }))
    if (error !== undefined || !digests) {
      const differences = [maskSecretsInText(error ?? 'R exited')]
      return {
        verdict: 'failed',
        differences,
        culprit: digests && statements[digests.length],
        uncompared: [],
        inputs,
        refused,
      }
    }

    const compare = async (names: string[]) =>
      strings(await r.call('compare_variables', { names: texts(names), paths: texts(await trial.saveEssences(names)) }))
    const ofFiles = strings(await r.call('compare_files', { paths: texts(targets.files) }))
    const findings = [...(await compare(targets.variables)), ...ofFiles]
    const differences = findings.filter(isDifference)
    const uncompared = targets.variables.filter((_, at) => findings[at] === '?')
    const isCompared = findings.includes('') && !uncompared.some((name) => name === targets.subject)
    if (differences.length === 0)
      return { verdict: isCompared ? 'same' : 'ran', differences, uncompared, inputs, refused }

    const things = [...targets.variables.map(variable), ...targets.files.map(file)]
    const wrong = things.filter((_, at) => isDifference(findings[at]))
    const suspects = new Set(trace ? slice(trace.effects, wrong, 'seen') : [])
    const lastWriters = findLastWriters(trial, suspects)
    const names = [...lastWriters.keys()]
    const others = await compare(names)
    const astray = new Set(names.filter((_, at) => isDifference(others[at])).map((name) => lastWriters.get(name)))
    // A statement that gives two fresh Rs two results shows even if its variable has since been overwritten.
    const isUnsteady = (statement: Statement, at: number) =>
      [...(trace?.effects.get(statement)?.digests.values() ?? [])].some(
        (digest, place) => digest !== digests[at]?.[place],
      )
    const culprit =
      statements.find(
        (statement, at) => suspects.has(statement) && (astray.has(statement) || isUnsteady(statement, at)),
      ) ?? statements.findLast((statement) => suspects.has(statement))
    return { verdict: 'different', differences, culprit, uncompared, inputs, refused }
  })
}

function isDifference(finding: string | undefined): boolean {
  return finding !== '' && finding !== '?'
}

/** The session's variables that got their present value from one of the suspects. */
function findLastWriters({ trace, variables }: Trial, suspects: Set<Statement>): Map<string, Statement> {
  const writers = new Map<string, Statement>()
  for (const [statement, { digests }] of trace?.effects ?? [])
    for (const name of digests.keys()) writers.set(name, statement)
  return new Map([...writers].filter(([name, writer]) => suspects.has(writer) && variables.includes(name)))
}
