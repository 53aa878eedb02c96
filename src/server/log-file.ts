import { constants, fchmodSync, fstatSync, openSync, writeSync } from 'node:fs'
import { Writable } from 'node:stream'

import { attempt } from '../attempt.js'

/** Opens a private file to append to. A link is refused, since the path may be in a folder that others can write. */
export function openLogFile(path: string): { descriptor: number; stream: Writable } {
  const { O_WRONLY, O_APPEND, O_CREAT, O_NOFOLLOW, O_NONBLOCK } = constants
  const descriptor = openSync(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0o600)
  const file = fstatSync(descriptor)
  if (file.isFile()) {
    if (process.geteuid && file.uid !== process.geteuid()) throw new Error('it belongs to another user')
    fchmodSync(descriptor, 0o600)
  }
  const stream = new Writable({
    write(bytes: Buffer, _, done) {
      // On a full disk this text is lost, and logging resumes when there is room again.
      attempt(() => writeSync(descriptor, bytes))
      done()
    },
  })
  return { descriptor, stream }
}
