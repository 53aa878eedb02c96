import { Command, Option } from 'clipanion'

import { limits } from '../../protocol/limits.js'
import { readCodeFromStdin, runEval, TIMEOUT_MARGIN_MS } from '../ipc-eval.js'
import { integerOption } from '../options.js'
import { printJson } from '../output.js'
import { SessionCommand } from './ipc-base.js'

abstract class CodeCommand extends SessionCommand {
  code = Option.String({ required: false, name: 'code' })
}

/** `readUsualEval` reads the plain forms of this command itself, and leaves a flag that it doesn't know to this class. */
export class EvalCommand extends CodeCommand {
  static override paths = [['ipc', 'eval']]
  static override usage = Command.Usage({
    description: 'Evaluate R code, and print its output as JSON',
    details: `
      The code is the argument, or else stdin. The result has \`stdout\`, \`stderr\`, \`value\` and \`error\`. An R error is a result like any other, unless you pass \`--fail-on-error\`.

      Silent evaluation runs only what the session's allowlist permits. Visible evaluation needs no allowlist, but a person at the console is asked first.
    `,
    examples: [
      ['Look at an object', '$0 ipc eval mtcars'],
      ['Run any code', "$0 ipc eval --visible 'summary(lm(mpg ~ wt, mtcars))'"],
      ['Run a script in CI', '$0 ipc eval --visible --fail-on-error < analysis.R'],
      [
        'Watch a long job, and stop it after a minute',
        '$0 ipc eval --visible --stream --timeout 60000 --interrupt-on-timeout < job.R',
      ],
      ['Get the file of a plot', "$0 ipc eval --visible --details 'plot(cars)' | jq -r '.plots[].path'"],
      ['Code that starts with a dash', "$0 ipc eval --visible -- '-1'"],
    ],
  })

  visible = Option.Boolean('--visible', false, { description: 'Also show the output in the session' })
  timeout = integerOption(
    '--timeout',
    `Milliseconds to wait (default ${limits.defaultTimeoutMs}); R goes on afterwards`,
    0,
  )
  failOnError = Option.Boolean('--fail-on-error', false, { description: 'Exit with 1 if the code raises an R error' })
  interruptOnTimeout = Option.Boolean('--interrupt-on-timeout', false, { description: 'At the timeout, interrupt R' })
  atomic = Option.Boolean('--atomic', false, { description: 'Put the workspace back if the code fails or times out' })
  details = Option.Boolean('--details', false, {
    description: 'Add warnings, plots, the traceback and all outputs in order',
  })
  changes = Option.Boolean('--changes', false, { description: 'Add what the code did to the workspace' })
  stream = Option.Boolean('--stream', false, {
    description: 'Print output as it appears, as lines of JSON; the result is the last',
  })

  protected act(): Promise<number> {
    return runEval(this, this.session)
  }
}

export class SendCommand extends CodeCommand {
  static override paths = [['ipc', 'send']]
  static override usage = Command.Usage({
    description: "Run R code as if typed at the session's prompt",
    details: `The code is the argument, or else stdin. Its output goes to the session, not to you. A person at the console is asked first.`,
    examples: [['Load a package', "$0 ipc send 'library(stats)'"]],
  })

  failOnError = Option.Boolean('--fail-on-error', false, { description: 'Exit with 1 if the code raises an R error' })

  protected async act(): Promise<number> {
    const code = this.code ?? (await readCodeFromStdin(this.session))
    const result = await this.session.ask('user_input', { code }, limits.defaultTimeoutMs + TIMEOUT_MARGIN_MS)
    await printJson(result)
    return this.failOnError && !result.accepted ? 1 : 0
  }
}
