import { execFile } from 'node:child_process'

/** Returns what a command prints, or undefined if it is missing, fails or hangs. */
export function ask(command: string, args: string[]): Promise<string | undefined> {
  // With another R's home in the environment, R's script prints a warning where the answer should be.
  const options = { env: { ...process.env, R_HOME: undefined }, timeout: 10_000 }
  return new Promise((resolve) =>
    execFile(command, args, options, (error, text) => resolve(error ? undefined : text.trim() || undefined)),
  )
}
