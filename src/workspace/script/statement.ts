/** One top-level statement that a script may have. */
export interface Statement {
  code: string
  /** The comments on the lines before it, and the one after it on its last line. */
  above: string
  beside: string
  /** The statements of one request have the same number. */
  group: number
  /** The function that it calls, inside any wrapper such as `suppressMessages()`. */
  callee: string
  /** The variables that it seems to assign, and the packages that it names with `::`. */
  assigns: string[]
  packages: string[]
  /** The files that its request made. */
  made: string[]
  /** The client sent it, as opposed to arf adding it. */
  isOwn: boolean
  /** It failed in the session, and matters only if it had changed something by then. */
  hasFailed?: true
  /** It ran in a branch, or in steps that were undone, from where some variables were copied. */
  isAside?: true
  /** It puts back the variable that `savedBy` has set aside, which only a statement between the two makes necessary. */
  restores?: { name: string; savedBy: Statement }
  /** The file of data that it reads: where that is now, and its path in the script. */
  data?: { source: string; shown: string }
  /** What the reader of a script that has this statement should know. */
  note?: string
}

export function addedStatement(code: string, group: number, fields: Partial<Statement> = {}): Statement {
  return {
    code,
    group,
    above: '',
    beside: '',
    callee: '',
    assigns: [],
    packages: [],
    made: [],
    isOwn: false,
    ...fields,
  }
}

export function isChosenSeed({ isOwn, callee }: Statement): boolean {
  return !isOwn && callee === 'set.seed'
}

/** The statement as a script has it. */
export function codeOf({ code, hasFailed }: Statement): string {
  return hasFailed ? `try({\n${code}\n}, silent = TRUE)` : code
}

const RESERVED = /^(if|else|repeat|while|function|for|in|next|break|TRUE|FALSE|NULL|Inf|NaN|NA(_\w+_)?)$/

/** A variable's name as R code. */
export function toSymbol(name: string): string {
  const isPlain = /^(\.?[A-Za-z])[\w.]*$/.test(name) && !RESERVED.test(name)
  return isPlain ? name : `\`${JSON.stringify(name).slice(1, -1).replaceAll('`', '\\`')}\``
}
