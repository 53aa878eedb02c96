import type { CallOptions } from '../session/call.js'
import type { History } from './history.js'

/** Records code once R is done with it. Code that was turned away unrun is left out, bar a visible syntax error. */
export function recorder(history: History, command: string, isVisible: boolean): CallOptions['onCompletion'] {
  return (completion, { startedAt, durationMs }) => {
    const { outcome } = completion
    if (outcome === 'incomplete' || (outcome === 'syntaxError' && !isVisible)) return undefined
    const cwd = 'cwd' in completion ? completion.cwd : null
    return history.record({
      command,
      startedAt,
      cwd,
      durationMs: Math.round(durationMs),
      exitStatus: outcome === 'success' ? 0 : 1,
    })
  }
}
