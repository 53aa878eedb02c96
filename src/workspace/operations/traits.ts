/** What the scheduler and the front ends need to know of an operation. Each operation starts from one of the sets below. */
export interface Traits {
  /** Only arf itself asks for the operation, which leaves no trace and never makes R look busy to a client. */
  isInternal: boolean
  /** The operation can run the user's code, if only a promise. So a request gets an automatic checkpoint, and can be atomic. */
  runsUserCode: boolean
  /** The operation can change the workspace, so undo counts it as a step. */
  isUndoStep: boolean
  /** The parameter `code` is R code. The policy checks silent code, and a person can read visible code. */
  takesCode: boolean
  /** Whether a request shows in the session. For `optional` the client chooses. */
  visibility: 'silent' | 'visible' | 'optional'
  /** A person can't review a request from its description, so a console accepts the request only when no approval is needed. */
  isUnreadable: boolean
  /** A console refuses or holds a request while the person is typing. */
  waitsForBlankLine: boolean
  /** The reply on the socket: only the value, the value with `details`, or the text and `details` only on request. */
  reply: 'value' | 'details' | 'text'
  /** An internal operation leaves the workspace as it is, so the spare checkpoint still serves for the next step. */
  changesNothing?: true
  /** The operation replaces the worker, so it works even if R has exited or is stuck. */
  replacesWorker?: true
  /** Its procedure returns a `Sequel`. */
  hasSequel?: true
  /** The operation can also run as a prompt query, while code waits at a prompt. In the browser it sees the debugged frame. */
  worksAtPrompt?: true
}

/** For an operation that runs none of the user's code, and so is always allowed. */
const look = {
  isInternal: false,
  runsUserCode: false,
  isUndoStep: false,
  takesCode: false,
  visibility: 'silent',
  isUnreadable: false,
  waitsForBlankLine: false,
  reply: 'value',
} as const

/** For an operation that reads a variable, which can run a promise. */
const read = { ...look, runsUserCode: true, waitsForBlankLine: true, reply: 'details' } as const

export const traits = {
  internal: { ...look, isInternal: true },
  look,
  read,
  /** For an operation that changes the workspace with data. */
  change: { ...read, isUndoStep: true, visibility: 'visible', isUnreadable: true },
  /** For an operation that runs code. */
  code: { ...read, isUndoStep: true, takesCode: true, visibility: 'optional' },
  /** For an operation that acts on the workspace as a whole. */
  manage: { ...look, visibility: 'visible', waitsForBlankLine: true },
} as const satisfies Record<string, Traits>
