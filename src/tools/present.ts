import type { Plot } from '../api/types.js'
import { describeChanges, sortFiles } from './changes.js'
import { toImages } from './images.js'
import { type DropCause, MOST_IMAGES } from './job.js'
import type { ReplyFiles, ToolReply } from './reply.js'
import { joinLines, type Part, type Report, type Status } from './report.js'

const failures: Status[] = ['error', 'interrupted', 'exited', 'recovered', 'dropped']
const dropCauses: Record<DropCause, string> = {
  error: 'the code before it failed',
  interrupt: 'the code before it was interrupted',
  cancellation: 'a call was cancelled',
  exit: 'the workspace is gone',
  crash: 'the workspace went back',
  restart: 'r_restart was called',
  debugger: 'the code before it stopped in the debugger',
}

export async function present({ widgets, ...report }: Report): Promise<ToolReply> {
  const { status, parts } = report
  const plots = parts.flatMap((part) => part.plots)
  const { images, notes } = await toImages(plots.slice(-MOST_IMAGES))
  const data = {
    ...report,
    output: joinLines(parts.map(({ output }) => output)),
    plots: plots.map(({ path }) => path),
    parts: parts.map((part) => ({ ...part, plots: part.plots.map(({ path }) => path) })),
  }
  return {
    text: textOf(report, notes),
    data,
    images,
    isError: failures.includes(status),
    plots: plots.filter((plot): plot is Plot => plot.data !== undefined),
    widgets,
    files: filesOf(parts),
  }
}

function filesOf(parts: Part[]): ReplyFiles {
  const all = parts.flatMap((part) => (part.source !== 'idle' && part.changes ? sortFiles(part.changes) : []))
  const list = (kind: keyof ReplyFiles) => [...new Set(all.flatMap((files) => files[kind]))]
  return { made: list('made'), overwritten: list('overwritten'), deleted: list('deleted') }
}

/** What arf says is in square brackets, on lines of its own. */
function textOf(
  { status, parts, queued, dropped, note, permissions = [] }: Omit<Report, 'widgets'>,
  imageNotes: string[],
): string {
  const plots = parts.flatMap((part) => part.plots)
  const unshown = plots.slice(0, -MOST_IMAGES)
  const isLabelled = parts.some(({ source }) => source !== 'call')
  const lines = parts.flatMap((part) => [isLabelled ? labelOf(part) : '', part.output, ...changesOf(part)])
  lines.push(...imageNotes)
  if (unshown.length > 0)
    lines.push(`[${unshown.length} earlier plots are not shown. The first is ${unshown[0]?.path}.]`)
  for (const { code, cause } of dropped)
    lines.push(`[\`${code}\` was dropped and never ran, because ${dropCauses[cause]}.]`)
  for (const code of queued) lines.push(`[\`${code}\` is queued. It runs only if the code before it succeeds.]`)
  for (const sentence of permissions) lines.push(`[${sentence}]`)

  // The commonest reply, the output of code that simply ran, is left as a console would show it.
  const isPlain = status === 'done' && !note && !isLabelled && dropped.length === 0
  const text = joinLines(lines)
  if (isPlain) return text.trim() ? text.replace(/\n$/, '') : `[done: ${plots.length > 0 ? count(plots) : 'no output'}]`
  return joinLines([text, note ? `[${status}: ${note}]` : `[${status}]`])
}

function changesOf(part: Part): string[] {
  return part.source !== 'idle' && part.changes ? describeChanges(part.changes) : []
}

function labelOf(part: Part): string {
  if (part.source === 'idle') return '[printed by R outside any call]'
  const whose = part.source === 'call' ? "this call's code" : `earlier code \`${part.code}\``
  return `[${whose}: ${part.status}${part.plots.length > 0 ? `, ${count(part.plots)}` : ''}]`
}

function count(plots: unknown[]): string {
  return plots.length === 1 ? '1 plot' : `${plots.length} plots`
}
