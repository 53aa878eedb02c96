// An undo takes back a model's steps, and not what the host did between them. So the host's variables are read from the
// checkpoints that came after its calls, and are put into the workspace once that has gone back.
import type { Lineage } from '../lineage/lineage.js'
import { callHelper } from '../worker-call.js'
import { noCheckpoint } from './checkpoint.js'
import type { Timeline } from './timeline.js'
import { packVariables, type PackedVariables, unpackVariables } from './variables.js'

export interface Carried {
  packages: string[]
  variables: (PackedVariables & { lineage: Lineage })[]
}

/** Reads what the host has changed during the last `back` steps. It throws if an undo would lose that. */
export async function pickUpHostChanges(timeline: Timeline, back: number): Promise<Carried> {
  const carried: Carried = { packages: [], variables: [] }
  const seen = new Set<string>()
  for (const [age, { variables, packages, hasUnlisted }] of timeline.steps.listHostChanges(back).entries()) {
    if (hasUnlisted) throw wouldLose('more variables than can be listed')
    carried.packages.unshift(...packages)
    // The host's latest value of a variable is the one that stays.
    const names = [...variables.keys()].filter((name) => !seen.has(name))
    if (names.length === 0) continue
    for (const name of names) seen.add(name)
    const source = timeline.steps.at(age)
    if (source.kind === 'missing') throw wouldLose(`${quote(names)}, and ${source.reason}`)
    const packed = await timeline.withCopy(source, (copy) => packVariables(copy, names, 'portable'))
    // An older one still works after the undo, as when the host has only run a query on a connection.
    const irreplaceable = packed.withPointers.filter((name) => !variables.get(name)?.existed)
    if (irreplaceable.length > 0) throw wouldLose(`${quote(irreplaceable)}, with an external pointer or a connection`)
    carried.variables.push({ ...packed, lineage: source.lineage })
  }
  return carried
}

/** Returns what could not be kept, in words. The workspace has gone back already, so nothing here fails. */
export async function putDownHostChanges(timeline: Timeline, { packages, variables }: Carried): Promise<string[]> {
  const { worker, steps } = timeline
  const lost: string[] = []
  for (const name of packages)
    await callHelper(worker, 'attach_package', { name }).then(
      () =>
        timeline.note({
          kind: 'code',
          code: `library(${JSON.stringify(name)})`,
          at: Date.now(),
          folder: worker.cwd ?? worker.launch.cwd,
        }),
      ({ message }: Error) => lost.push(`the package ${name}, which the application had attached (${message})`),
    )
  for (const packed of variables) {
    if (packed.withPointers.length > 0) lost.push(`the application's changes to ${quote(packed.withPointers)}`)
    await unpackVariables(worker, packed).then(
      () => timeline.noteCopy(packed.names, packed.lineage),
      ({ message }: Error) => lost.push(`the application's changes to ${quote(packed.names)} (${message})`),
    )
  }
  // The workspace is no longer as its checkpoint has it.
  if (packages.length + variables.length > 0) steps.setCurrent(undefined)
  return lost
}

function wouldLose(what: string): Error {
  return noCheckpoint(`That can't be undone without losing what the application has since put in R: ${what}`)
}

function quote(names: string[]): string {
  return names.map((name) => `\`${name}\``).join(', ')
}
