import { existsSync } from 'node:fs'
import { delimiter, isAbsolute, join } from 'node:path'

import { programName } from '../../native/platform.js'

export function findOnPath(name: string): string | undefined {
  const folders = (process.env.PATH ?? '').split(delimiter).filter((folder) => isAbsolute(folder))
  return folders.map((folder) => join(folder, programName(name))).find((path) => existsSync(path))
}

/** Returns what a program prints, or undefined if it is missing, fails or hangs. */
export async function ask(program: string, args: string[]): Promise<string | undefined> {
  // This is imported late because most starts of arf run no other program.
  const { execFile } = await import('node:child_process')
  // With another R's home in the environment, R's script prints a warning where the answer should be.
  const options = { env: { ...process.env, R_HOME: undefined }, timeout: 10_000 }
  return new Promise((resolve) =>
    execFile(program, args, options, (error, text) => resolve(error ? undefined : text.trim() || undefined)),
  )
}
