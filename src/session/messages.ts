import type { PlotOptions } from '../protocol/results.js'

// The worker channel's vocabulary. `crates/r/src/messages.rs` is its other half, and explains each part.

export const kinds = { message: 0, stdout: 1, stderr: 2, value: 3, data: 4, attachment: 5 } as const

export type Helper =
  | 'describe_session'
  | 'get_object'
  | 'set_object'
  | 'call_function'
  | 'list_objects'
  | 'complete_code'
  | 'set_width'
  | 'change_folder'
  | 'describe_changes'

export type Action = (
  | { type: 'evaluate' | 'check'; code: string }
  /** The argument is serialized, and follows the message. */
  | { type: 'helper'; name: Helper; argument: Uint8Array[] }
  | { type: 'quit' }
) & { asTyped?: boolean; answers?: boolean; direct?: boolean; traceless?: boolean; details?: Required<PlotOptions> }

export type Urgent = { type: 'interrupt' | 'withdraw'; id: number } | { type: 'interruptCallback' }

export type Outcome = 'success' | 'error' | 'incomplete' | 'syntaxError' | 'interrupted'

export type WorkerEvent =
  | { type: 'ready' | 'begun' | 'plot' | 'history' }
  | { type: 'drawing'; page: number }
  | { type: 'printing'; last: boolean }
  | { type: 'prompt'; text: string; isCode: boolean }
  | { type: 'done'; outcome: Outcome; cwd: string | null }
