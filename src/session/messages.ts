// The worker channel's vocabulary. `crates/r/src/messages.rs` is its other half, and explains each part.

export const kinds = { message: 0, stdout: 1, stderr: 2, value: 3, data: 4, report: 5 } as const

export type Action =
  | { type: 'evaluate'; code: string; asTyped?: boolean }
  | { type: 'check'; code: string }
  | { type: 'helper'; name: string }
  | { type: 'quit' }

export type Urgent = { type: 'interrupt' | 'withdraw'; id: number }

export type Outcome = 'success' | 'error' | 'incomplete' | 'syntaxError' | 'interrupted'

export type WorkerEvent =
  | { type: 'ready' }
  | { type: 'begun' }
  | { type: 'printing'; last: boolean }
  | { type: 'done'; outcome: Outcome; cwd: string | null }
