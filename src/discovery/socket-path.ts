import { lstatSync, mkdirSync, mkdtempSync, rmdirSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { basename, dirname, join, resolve } from 'node:path'

import { ArfError } from '../protocol/errors.js'
import { attempt } from '../attempt.js'
import { absoluteFromEnv } from './folders.js'

/** macOS has the shortest limit on a socket's path. */
const LONGEST_PATH = 103
const OWN_TEMP_FOLDER = /^arf-[0-9A-Za-z]+$/

/**
 * A path for this process's socket, in a folder that no other user can enter. On Windows it is a pipe's name. It is
 * never `failedPath`.
 */
export function defaultSocketPath(failedPath?: string): string {
  if (process.platform === 'win32') return `\\\\.\\pipe\\arf-ipc-${process.pid}`
  const name = `${process.pid}.sock`
  const shared = sharedSocketFolder()
  const candidates = [
    ...(shared && join(shared, name) !== failedPath
      ? [{ parent: dirname(shared), make: () => makePrivateFolder(shared) }]
      : []),
    ...[resolve(tmpdir()), '/tmp'].map((parent) => ({ parent, make: () => mkdtempSync(join(parent, 'arf-')) })),
  ]

  const problems = []
  for (const { parent, make } of candidates) {
    try {
      if (Buffer.byteLength(join(parent, 'arf-XXXXXX', name)) > LONGEST_PATH)
        throw new Error(`${parent} is too long a path`)
      return join(make(), name)
    } catch (error) {
      problems.push((error as Error).message)
    }
  }
  throw new ArfError('STARTUP_FAILED', `there is no safe folder for the socket: ${problems.join('; ')}`)
}

/** Where all of this user's sessions put their sockets, if the system has a place for that. */
export function sharedSocketFolder(): string | undefined {
  const runtime = absoluteFromEnv('XDG_RUNTIME_DIR')
  return runtime && join(runtime, 'arf')
}

/** Makes the folder of a default socket again, with the same checks as the first time. */
export function remakeSocketFolder(socketPath: string): void {
  const folder = dirname(socketPath)
  // The runtime folder may be gone too. If it can't be made again, `makePrivateFolder` reports the failure.
  if (folder === sharedSocketFolder()) attempt(() => mkdirSync(dirname(folder), { mode: 0o700 }))
  makePrivateFolder(folder)
}

/** Removes a dead session's default socket, and its folder if it had one to itself. */
export function removeDefaultSocket(path: string, pid: number): void {
  if (basename(path) !== `${pid}.sock`) return
  attempt(() => lstatSync(path).isSocket() && rmSync(path))
  removeOwnFolder(path)
}

/** Removes the folder of a default socket, if the socket had it to itself and it is now empty. */
export function removeOwnFolder(socketPath: string): void {
  const folder = dirname(socketPath)
  if (OWN_TEMP_FOLDER.test(basename(folder)))
    attempt(() => lstatSync(folder).uid === process.geteuid?.() && rmdirSync(folder))
}

function makePrivateFolder(path: string): string {
  try {
    mkdirSync(path, { mode: 0o700 })
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error
  }
  const folder = lstatSync(path)
  if (!folder.isDirectory()) throw new Error(`${path} is a link or a file`)
  if (folder.uid !== process.geteuid?.()) throw new Error(`${path} belongs to another user`)
  if ((folder.mode & 0o777) !== 0o700) throw new Error(`${path} does not have mode 0700`)
  return path
}
