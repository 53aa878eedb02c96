import { tryWarmCall } from './agent-call.js'
import { runEval } from './ipc-eval.js'
import { reportingErrors } from './ipc-errors.js'
import { readUsualEval } from './usual-eval.js'

async function main(args: string[]): Promise<number> {
  const flags = readUsualEval(args)
  if (flags) return reportingErrors(() => runEval(flags))
  return (await tryWarmCall(args)) ?? (await import('./run-command.js')).runCommand(args)
}

void main(process.argv.slice(2)).then((code) => process.exit(code))
