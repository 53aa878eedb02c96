// What a reply says of the things that the sandbox has refused.
import { existsSync } from 'node:fs'
import { dirname } from 'node:path'

import { isAlwaysProtected } from './protection.js'

/** `Variable` is the owner's own kind. `crates/sandbox/src/lib.rs` has the others. */
export interface Refusal {
  kind: string
  subject: string
  /** The pid of the worker that it probably came from. */
  session?: number
}

/** One entry for a list of the sandbox's options, which is also the value of the flag `--allow-KIND`. */
export interface Allowance {
  kind: 'read' | 'write' | 'net' | 'env'
  /** An absolute path, `HOST:PORT`, or a variable's name. A path that is to be written may have to be made first. */
  target: string
  /** What was refused, which for a write may be a file in the target. */
  subject?: string
}

export interface Explanation {
  text: string
  /** What would have let it through, if that is known. */
  allowance?: Allowance
  /** Ordinary work can cause it too, so it is worth telling only if the code fails. */
  isOnlyForFailure?: boolean
}

/** Programs try these in passing, and do as well without. */
const IN_PASSING =
  /^\/dev\/tty$|\/fontconfig(\/|$)|\/__pycache__(\/|$)|\/hsperfdata_|\/\.java_pid\d|\/nscd\/|^\/run\/systemd\/|^\/(proc|sys)\//

export function explain({ kind, subject }: Refusal): Explanation | undefined {
  if (IN_PASSING.test(subject)) return undefined
  const refused = (what: string, remedy: string) => ({ text: `The sandbox refused ${what}. ${remedy}.` })
  const path = quote(subject)
  switch (kind) {
    case 'Read':
      // R reads this file first of a package, and would then need the rest of its library.
      return allowing(`refused to read ${path}`, 'read', subject.replace(/\/[^/]+\/Meta\/package\.rds$/, ''))
    case 'Write': {
      // Allowing the home folder leaves its hidden files out, and a hidden folder holds other programs' secrets. Otherwise
      // the folder is needed, since only what exists can be allowed, and replacing a file takes the right to write its folder.
      const isNamedItself = subject.includes('/.') || (subject.startsWith('/dev/') && existsSync(subject))
      return allowing(`refused to write ${path}`, 'write', isNamedItself ? subject : dirname(subject))
    }
    case 'Protected':
      return subject.includes('/.') && !subject.split('/').some(isAlwaysProtected)
        ? refused(
            `to change ${path}, which programs outside the sandbox may run or obey`,
            'Only --no-sandbox allows that or, for a hidden file or folder that holds only data, making it and naming it with --allow-write',
          )
        : refused(`to change ${path}, which is used outside the sandbox`, 'Only --no-sandbox allows that')
    case 'Connect':
      return allowing(`refused a connection to ${subject}`, 'net', subject)
    case 'Lookup':
      return {
        ...refused('to look up a host name or use UDP', 'To reach a host, start arf with --allow-net HOST'),
        isOnlyForFailure: true,
      }
    case 'UnixSocket':
      return refused(`to use the Unix socket ${path}, which R did not make`, 'Only --no-sandbox allows that')
    case 'UnixDatagram':
      return {
        ...refused('to make a Unix datagram socket', 'A stream socket works, and only --no-sandbox allows this kind'),
        isOnlyForFailure: true,
      }
    case 'Signal':
      return refused(`to signal process ${subject}, which R did not start`, 'Only --no-sandbox allows that')
    case 'Inspect':
      return {
        ...refused(`to look into process ${subject}, which R did not start`, 'Only --no-sandbox allows that'),
        isOnlyForFailure: true,
      }
    case 'Variable':
      return allowing(`withholds ${subject}`, 'env', subject)
  }
}

function allowing(what: string, kind: Allowance['kind'], target: string): Explanation {
  const making = kind === 'write' && !existsSync(target) ? 'make it and ' : ''
  const flag = `--allow-${kind} ${kind === 'net' ? target : quote(target)}`
  return { text: `The sandbox ${what}. To allow it, ${making}start arf with ${flag}.`, allowance: { kind, target } }
}

/** R chooses the path, so it must not be able to pass for more of the sentence, or for a terminal's escape. */
function quote(path: string): string {
  return /^[\p{L}\p{N}_./@+-]*$/u.test(path) ? path : JSON.stringify(path)
}

/** `cause` is a clause. */
export function cannotConfine(cause: string): string {
  return `R can't be confined, as ${cause}. To run it with all of your rights, start arf with --no-sandbox`
}
