import { field, items, numbers, type RObject, stringField, strings } from '../../data/r-object.js'
import type { Changes, Condition, FileChanges, VariableKind } from '../../protocol/results.js'
import { stripEscapes } from './text.js'

// Reading the lists that the worker's R code reports.

export function readCondition(report: RObject): Condition {
  const error = field(report, 'error')
  return {
    message: stripEscapes(stringField(error, 'message')),
    classes: strings(field(error, 'classes')),
    call: stringField(error, 'call') || null,
    traceback: strings(field(error, 'traceback')),
    own_calls: strings(field(error, 'own_calls')),
    hidden_calls: numbers(field(error, 'hidden_calls'))[0] ?? 0,
    line: numbers(field(error, 'line'))[0] ?? null,
    last_line: numbers(field(error, 'last_line'))[0] ?? null,
    unrun_line: numbers(field(error, 'unrun_line'))[0] ?? null,
  }
}

/** R knows nothing of the files. */
export function readChanges(report: RObject): Omit<Changes, keyof FileChanges> {
  const changes = field(report, 'changes')
  const [before, after] = [items(field(changes, 'before')), items(field(changes, 'after'))]
  const diverted = (what: string) => strings(field(field(changes, 'diverted'), what))[0] ?? null
  return {
    variables: strings(field(changes, 'names')).map((name, at) => ({
      name,
      before: readKind(before[at]),
      after: readKind(after[at]),
    })),
    omitted: numbers(field(changes, 'omitted'))[0] ?? 0,
    attached: strings(field(changes, 'attached')),
    detached: strings(field(changes, 'detached')),
    diverted: { plots: diverted('plots'), text: diverted('text') },
  }
}

function readKind(kind: RObject | undefined): VariableKind | null {
  return kind ? { class: stringField(kind, 'class'), shape: numbers(field(kind, 'shape')) } : null
}

export function readWarnings(report: RObject): string[] {
  return strings(field(report, 'warnings')).map(stripEscapes)
}
