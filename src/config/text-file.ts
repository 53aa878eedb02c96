import { readFileSync, statSync } from 'node:fs'
import { homedir } from 'node:os'
import { resolve } from 'node:path'

const LARGEST_BYTES = 1024 * 1024

/** Reads a small UTF-8 file, without its byte order mark. Returns undefined if there is no such file. */
export function readTextFile(path: string): string | undefined {
  const file = statSync(path, { throwIfNoEntry: false })
  if (!file) return undefined
  if (file.size > LARGEST_BYTES) throw new Error(`it is larger than ${LARGEST_BYTES} bytes`)
  return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path))
}

/** Makes a path from the config absolute, and expands a leading `~`, since no shell has done so. */
export function resolveConfigPath(path: string, base = '.'): string {
  return resolve(
    base,
    path.replace(/^~(?=$|[/\\])/, () => homedir()),
  )
}
