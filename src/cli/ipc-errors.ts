import { ignoring } from '../debug.js'
import { ArfError, type ErrorCode } from '../protocol/errors.js'
import { quoteForShell } from '../shell-word.js'
import { printJson } from './output.js'

const exitCodes: Partial<Record<ErrorCode, number>> = {
  TRANSPORT_ERROR: 2,
  NO_CODE_PROVIDED: 2,
  STDIN_READ_ERROR: 2,
  OUTPUT_ERROR: 2,
  SESSION_NOT_FOUND: 3,
  SESSION_AMBIGUOUS: 3,
}

const hints: Partial<Record<ErrorCode, string>> = {
  TRANSPORT_ERROR: "Check with 'arf ipc list' that the session is still running.",
  SESSION_NOT_FOUND: "Start one with 'arf headless' or 'arf --with-ipc', or see the running ones with 'arf ipc list'.",
  SESSION_AMBIGUOUS: 'Choose one with --pid.',
  NO_CODE_PROVIDED: 'Give the code as an argument, or pipe it in.',
  R_BUSY: "Try again when R has finished; 'arf ipc session' tells whether it has.",
  R_NOT_AT_PROMPT: 'Try again when R is back at its prompt.',
  INPUT_ALREADY_PENDING: 'Try again when the other request has been answered.',
  USER_IS_TYPING: 'Try again when the person at the console has entered or cleared their line.',
  INCOMPLETE_INPUT: 'Look for an unclosed bracket or quote, or an operator at the end.',
  INPUT_NOT_APPROVED:
    "The person at the console approves with y, or for the whole session with ':ipc send-policy allow'.",
  OUTPUT_TOO_LARGE: 'Print less, write to a file, or start the session with a higher --max-output-bytes.',
  QUEUE_FULL: "Wait for R to catch up, or stop the running request with 'arf ipc interrupt'.",
}

/** Runs an `arf ipc` command and returns its exit code. A failure is printed as JSON. */
export async function reportingErrors(act: () => Promise<number | void>): Promise<number> {
  try {
    return (await act()) ?? 0
  } catch (error) {
    if (!(error instanceof ArfError)) throw error
    await printJson(errorReport(error), process.stderr).catch(ignoring('printing an error'))
    return exitCodeFor(error)
  }
}

export function exitCodeFor({ code }: ArfError): number {
  return exitCodes[code] ?? 4
}

function errorReport(error: ArfError): object {
  // On the wire a timeout is `INTERNAL_ERROR`, and scripts match on that, so the CLI prints the same code.
  const code = error.code === 'TIMEOUT' ? 'INTERNAL_ERROR' : error.code
  return { error: { code, message: error.message, hint: hintFor(error) ?? null, data: error.data ?? null } }
}

function hintFor({ code, data }: ArfError): string | undefined {
  if (code === 'TIMEOUT')
    return data?.running ? "'arf ipc interrupt' stops the code, and 'arf ipc restart' replaces R." : undefined
  if (code !== 'R_EVAL_NOT_ALLOWED') return hints[code]
  if (data?.syntax_error)
    return 'Correct the code. R cannot parse it, so no flag would let it run, and neither would --visible.'

  const flags = Array.isArray(data?.functions)
    ? data.functions.map((name) => `--ipc-eval-allow-function ${quoteForShell(String(name))}`).join(' ')
    : '--ipc-eval-unrestricted'
  return `Start the session with ${flags}, or run the code where the session shows it, with --visible.`
}
