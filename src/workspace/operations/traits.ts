/** What the scheduler and the front ends need to know of an operation. Each operation starts from one of the sets below. */
export interface Traits {
  /** Only arf itself asks for it. It leaves no trace, and a client never sees R as busy with it. */
  isInternal: boolean
  /** It can run the user's code, if only a promise. So it gets an automatic checkpoint, and can be atomic. */
  runsUserCode: boolean
  /** It can change the workspace, so undo counts it as a step. */
  isUndoStep: boolean
  /** Its parameter `code` is R code. The policy judges silent code, and a person can read visible code. */
  takesCode: boolean
  /** Whether it shows in the session. For `optional` the client chooses. */
  visibility: 'silent' | 'visible' | 'optional'
  /** A person can't judge it from its description, so a console takes it only when no approval is needed. */
  isUnreadable: boolean
  /** A console refuses it, or holds it, while the person is typing. */
  waitsForBlankLine: boolean
  /** Its reply on the socket: only its value, its value with `details`, or its text and `details` only on request. */
  reply: 'value' | 'details' | 'text'
  /** It puts another R in this one's place, so it works even if this one has exited or is stuck. */
  replacesWorker?: true
  /** It is a helper that can also be asked while running code waits at a prompt. At the browser's, it sees that frame. */
  worksAtPrompt?: true
}

/** It runs none of the user's code, so it is always allowed. */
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

/** It reads a variable, which can run a promise. */
const read = { ...look, runsUserCode: true, waitsForBlankLine: true, reply: 'details' } as const

export const traits = {
  internal: { ...look, isInternal: true },
  look,
  read,
  /** It changes the workspace with data. */
  change: { ...read, isUndoStep: true, visibility: 'visible', isUnreadable: true },
  /** It runs code. */
  code: { ...read, isUndoStep: true, takesCode: true, visibility: 'optional' },
  /** It acts on the workspace as a whole. */
  manage: { ...look, visibility: 'visible', waitsForBlankLine: true },
} as const satisfies Record<string, Traits>
