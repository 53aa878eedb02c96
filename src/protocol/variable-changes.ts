/** How a caller's environment variables differ from those that a session started with. */
export interface VariableChanges {
  set: Record<string, string>
  unset: string[]
}

/** These describe the running R, which no caller can change any more. */
const FIXED = ['R_HOME', 'R_SESSION_TMPDIR']

/** Only the differences are applied, so a variable that R's start-up or the session's code has set stays as it would under Rscript. */
export function compareVariables(atStart: NodeJS.ProcessEnv, callers: NodeJS.ProcessEnv): VariableChanges {
  const isChanged = (name: string) => atStart[name] !== callers[name] && !FIXED.includes(name)
  const changed = Object.keys({ ...atStart, ...callers }).filter(isChanged)
  return {
    set: Object.fromEntries(changed.flatMap((name) => (callers[name] === undefined ? [] : [[name, callers[name]]]))),
    unset: changed.filter((name) => callers[name] === undefined),
  }
}
