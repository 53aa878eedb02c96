import type { EvalFlags } from './ipc-eval.js'

const switches = new Map<string, keyof EvalFlags>([
  ['--visible', 'visible'],
  ['--fail-on-error', 'failOnError'],
  ['--interrupt-on-timeout', 'interruptOnTimeout'],
  ['--atomic', 'atomic'],
  ['--details', 'details'],
  ['--changes', 'changes'],
  ['--stream', 'stream'],
])

/**
 * Reads `arf ipc eval` in its plain forms. Agents run that command most, and loading clipanion takes longer than all the
 * rest of it. For any other command line, which includes every mistake, this returns undefined and clipanion decides.
 */
export function readUsualEval([group, name, ...args]: string[]): EvalFlags | undefined {
  if (group !== 'ipc' || name !== 'eval') return undefined
  const flags: EvalFlags = {}
  for (let arg = args.shift(); arg !== undefined; arg = args.shift()) {
    const [next = ''] = args
    const isCount = /^[1-9]\d{0,8}$/.test(next)
    const key = switches.get(arg)
    if (key) Object.assign(flags, { [key]: true })
    else if (arg === '--timeout' && isCount) flags.timeout = Number(args.shift())
    else if (arg === '--pid' && isCount && flags.socket === undefined) flags.pid = Number(args.shift())
    else if (arg === '--socket' && /^[^-]/.test(next) && flags.pid === undefined) flags.socket = args.shift()
    else if (/^[^-]/.test(arg) && flags.code === undefined) flags.code = arg
    else return undefined
  }
  return flags
}
