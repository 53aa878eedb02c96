// Bringing a kept workspace into an R that is running. `crates/r/R/keeping.R` is the other half.
import { field, NO_ATTRIBUTES, type RObject, strings } from '../../data/r-object.js'
import { ignoring } from '../../debug.js'
import { ArfError } from '../../protocol/errors.js'
import type { Worker } from '../../worker/worker.js'
import type { Timeline } from '../checkpoints/timeline.js'
import type { Entry } from '../lineage/entry.js'
import { Lineage } from '../lineage/lineage.js'
import type { Operation, ProcedureContext } from '../operations/operation.js'
import { traits } from '../operations/traits.js'
import { callHelper } from '../worker-call.js'
import { KeptFile, type Summary } from './kept-file.js'

export interface ResumeParams {
  path: string
  /** Stops the sending of a large image between its pieces, when R has nothing to interrupt. */
  signal?: AbortSignal
  /** Called while the request still has the worker, if nothing is left that only the kept file has. */
  onWhole?(id: string): void
}

export interface Resumed {
  summary: Summary
  /** What made the kept workspace. */
  lineage: Lineage
  lost: string[]
  /** The kept variables whose names the session had given to other values, with the names that they have now. */
  renamed: [kept: string, now: string][]
}

/** A step like any other, so an undo takes it back. It loses none of the session's own variables. */
export const resume: Operation<ResumeParams, Resumed> = {
  ...traits.change,
  name: 'resume',
  describe: () => '# resume a kept workspace',
  perform: (context, params) => bringBack(context, params, context.checkpoints.timeline.lineage !== Lineage.empty),
}

/** For a session that no client has used. The kept workspace takes the place of what a profile or a pool's setup made. */
export const resumeAtStart: Operation<ResumeParams, Resumed> = {
  ...traits.internal,
  name: 'resumeAtStart',
  perform: (context, params) => bringBack(context, params, false),
}

function bringBack(
  { worker, checkpoints: { timeline } }: ProcedureContext,
  { path, signal, onWhole }: ResumeParams,
  isAdding: boolean,
): Promise<Resumed> {
  return KeptFile.use(path, async (kept) => {
    const { summary } = kept
    if (summary.isConfined && !worker.launch.sandbox)
      throw new Error('an R in a sandbox wrote it, and this R has none. Resuming it could run any code')
    const lineage = await sendImage(worker, kept, signal)
    const result = await callHelper(worker, 'resume_image', { is_adding: isAdding })
    const newNames = strings(field(result, 'new_names'))
    const placed = strings(field(result, 'names')).map((name, at): [string, string] => [name, newNames[at] ?? name])
    const renamed = placed.filter(([name, newName]) => name !== newName)
    if (isTrue(field(result, 'is_merged')))
      noteMerge(timeline, lineage, { names: newNames, renamed, packages: strings(field(result, 'packages')) })
    else timeline.setLineage(Lineage.of([...(isAdding ? timeline.lineage.entries : []), ...lineage.entries]))
    if (isTrue(field(result, 'has_all_packages'))) onWhole?.(summary.id)
    return { summary, lineage, lost: strings(field(result, 'lost')), renamed }
  }).catch((error: Error) => {
    if (error instanceof ArfError && error.code !== 'R_ERROR') throw error
    throw new ArfError('NO_CHECKPOINT', `The workspace in ${path} can't be resumed: ${error.message}`)
  })
}

/** R reads none of the image until its checksum has been checked. */
async function sendImage(worker: Worker, kept: KeptFile, signal: AbortSignal | undefined): Promise<Lineage> {
  try {
    return await kept.read((values, start) => {
      signal?.throwIfAborted()
      return callHelper(worker, 'receive_image_piece', {
        start,
        bytes: { type: 'raw', values, attributes: NO_ATTRIBUTES },
      })
    })
  } catch (error) {
    await callHelper(worker, 'receive_image_piece').catch(ignoring('removing part of an image'))
    throw error
  }
}

/** The kept steps ran apart from the session's own, as a branch's do. */
function noteMerge(
  timeline: Timeline,
  kept: Lineage,
  { names, renamed, packages }: Pick<Resumed, 'renamed'> & { names: string[]; packages: string[] },
): void {
  const { cwd, launch } = timeline.worker
  const code = (text: string): Entry => ({ kind: 'code', code: text, at: Date.now(), folder: cwd ?? launch.cwd })
  const quote = (name: string) => `\`${name.replace(/[`\\]/g, '\\$&')}\``
  const renamings = renamed.map(([name, newName]) => code(`${quote(newName)} <- ${quote(name)}`))
  timeline.noteCopy(names, Lineage.of([...kept.entries, ...renamings]))
  for (const name of packages) timeline.note(code(`library(${JSON.stringify(name)})`))
}

function isTrue(vector: RObject): boolean {
  return vector?.type === 'logical' && vector.values[0] === 1
}
