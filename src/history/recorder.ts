import type { CallOptions } from '../session/call.js'
import { describeWork, type Work } from '../session/work.js'
import type { History } from './history.js'

/** Records work once R is done with it. What was turned away unrun is left out, bar a visible syntax error. */
export function recorder(history: History, work: Work, isVisible: boolean): CallOptions['onCompletion'] {
  const command = describeWork(work)
  return (completion, { startedAt, durationMs }) => {
    const { outcome } = completion
    const { hasBegun, cwd } = outcome === 'exited' ? { hasBegun: true, cwd: null } : completion
    if (!hasBegun || outcome === 'incomplete' || (outcome === 'syntaxError' && !isVisible)) return undefined
    return history.record({
      command,
      startedAt,
      cwd,
      durationMs: Math.round(durationMs),
      exitStatus: outcome === 'success' || (outcome === 'exited' && completion.status?.code === 0) ? 0 : 1,
    })
  }
}
