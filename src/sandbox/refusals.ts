// What a reply says of the things that the sandbox has refused. `__test__/sandbox/advice.test.js` follows each piece of advice.
import { existsSync } from 'node:fs'
import { basename, dirname, join, relative } from 'node:path'

import type { FileRules } from './file-rules.js'
import { isWithin } from './paths.js'
import { isAlwaysProtected } from './protection.js'

/** `Variable` and `Unreachable` are the owner's own kinds. `crates/sandbox/src/lib.rs` has the others. */
export interface Refusal {
  kind: string
  subject: string
  /** What the call would have done to a file. */
  action?: string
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
  /**
   * Programs try many things unasked, and do as well without. Such a refusal is told only if it was `noticed`, which
   * `Explanations` defines, or only if the output has `named` it. Any other is always told.
   */
  toldIf?: 'noticed' | 'named'
  /** The word by which code or output would name what was refused. */
  name?: string
}

/** What the advice depends on. */
export interface Bounds {
  cwd: string
  rules: Pick<FileRules, 'write' | 'hidden' | 'homes' | 'protected' | 'tempParents'>
  /** Advice names the API's options, and not the command's flags. */
  isFromApi?: boolean
  /** The network was turned off, and the flag for that doesn't go with `--allow-net`. */
  isOffline?: boolean
}

/** Each of these holds the files of many programs, and their secrets. */
const SHARED_FOLDER = /\/\.(cache|config|local(\/(share|state))?)$/

export function explain(refusal: Refusal, bounds: Bounds): Explanation | undefined {
  const { kind, subject } = refusal
  const never = (what: string) => ({ text: `The sandbox refused ${what}. ${onlyUnconfined(bounds)}.` })
  const ifNoticed = { toldIf: 'noticed', name: basename(subject) } as const
  switch (kind) {
    case 'Read': {
      // R reads this file first of a package, and would then need the rest of its library.
      const target = subject.replace(/\/[^/]+\/Meta\/package\.rds$/, '')
      return { ...allowing(`refused to read ${quote(subject)}`, { kind: 'read', target }, bounds), ...ifNoticed }
    }
    case 'Write':
    case 'Protected':
      return { ...explainChange(refusal, bounds), ...(!removesData(refusal, bounds) && ifNoticed) }
    case 'Connect': {
      const explanation = allowing(
        `refused a connection to ${quote(subject)}`,
        { kind: 'net', target: subject },
        bounds,
      )
      return { ...explanation, toldIf: 'noticed', name: subject.replace(/:\d+$/, '') }
    }
    case 'Unreachable':
      return { text: subject, toldIf: 'noticed' }
    case 'Listen': {
      // This is no allowance, since a running R can't leave its network.
      const remedy = `To open it in a browser, ${startWith({ kind: 'net', target: 'localhost' }, bounds)}`
      return {
        text: `Nothing outside the sandbox can reach port ${subject}. ${remedy}.`,
        toldIf: 'named',
        name: `:${subject}`,
      }
    }
    case 'Lookup': {
      const [named, any] = ['HOST', '*'].map((target) => startWith({ kind: 'net', target }, bounds))
      const remedy = `To reach a host, ${named}. For UDP, ${any}`
      return { text: `The sandbox refused to look up a host name or use UDP. ${remedy}.`, toldIf: 'noticed' }
    }
    case 'UnixSocket':
      return { ...never(`to use the Unix socket ${quote(subject)}, which R did not make`), ...ifNoticed }
    case 'UnixDatagram':
      return { ...never('to make a Unix datagram socket, though a stream socket works'), toldIf: 'noticed' }
    case 'Signal':
      return never(`to signal process ${subject}, which R did not start`)
    case 'Inspect':
      // A pid is no name, since any number in the output could pass for it.
      return { ...never(`to look into process ${subject}, which R did not start`), toldIf: 'noticed' }
    case 'Variable':
      return allowing(`withholds ${subject}`, { kind: 'env', target: subject }, bounds)
  }
}

/** `cause` is a clause, and may go on to a remedy. */
export function cannotConfine(cause: string, { isFromApi }: Pick<Bounds, 'isFromApi'>): string {
  const remedy = isFromApi ? 'start the session with sandbox: false' : 'start arf with --no-sandbox'
  return `R can't be confined, as ${cause}. To run R with all of your rights instead, ${remedy}`
}

/**
 * `unlink()` never complains, so a file that is still there would pass for deleted. But programs such as Java also clear
 * their own leftovers out of the system's temp folders.
 */
function removesData({ action, subject }: Refusal, { rules }: Bounds): boolean {
  const isIn = (folders: string[]) => folders.some((folder) => isWithin(subject, folder))
  return action === 'Remove' && (!isIn(rules.tempParents) || isIn([...rules.homes, ...rules.write]))
}

function explainChange({ kind, subject, action }: Refusal, bounds: Bounds): Explanation {
  const { cwd, rules } = bounds
  const path = quote(subject)
  if (basename(subject).startsWith('.RData') && action !== 'Remove') {
    const remedy = `${onlyUnconfined(bounds)}, but another name works, as in save.image("workspace.RData")`
    return { text: `The sandbox refused to change ${path}, since R loads .RData unasked when it starts. ${remedy}.` }
  }

  const never = (why: string) => ({ text: `The sandbox refused to change ${path}, ${why}. ${onlyUnconfined(bounds)}.` })
  const names = isWithin(subject, cwd) ? relative(cwd, subject).split('/') : [basename(subject)]
  const isRun = names.some(isAlwaysProtected)
  const target = kind === 'Protected' ? findHiddenEntry(subject, rules) : findWritable(subject, action, rules)
  if (isRun || target === undefined) return never('which is used outside the sandbox')
  if (target === subject && action === 'Remove') return never('since no hidden entry there can be removed or replaced')

  const allowance = { kind: 'write', target } as const
  const what = action === 'MakeFolder' || target !== subject ? 'folder' : 'file'
  const remedy = `${existsSync(target) ? '' : `make that ${what} and `}${startWith(allowance, bounds)}`
  if (kind === 'Write') return { text: `The sandbox refused to write ${path}. To allow it, ${remedy}.`, allowance }
  // This is no allowance, since only the person can know that nothing runs it.
  const why = 'which programs outside the sandbox may run or obey'
  const choices = `${onlyUnconfined(bounds)}, unless it holds only data. In that case, ${remedy}`
  return { text: `The sandbox refused to change ${path}, ${why}. ${choices}.` }
}

/**
 * Returns what must be writable. That is the folder, since programs often write a file beside the old one and then move
 * it. But allowing a folder leaves out its hidden entries, and a shared folder would allow too much.
 */
function findWritable(path: string, action: Refusal['action'], rules: Bounds['rules']): string {
  const folder = dirname(path)
  const isDevice = path.startsWith('/dev/') && existsSync(path) && action !== 'Remove'
  const isHidden = basename(path).startsWith('.') || rules.hidden.includes(path)
  return isDevice || isHidden || SHARED_FOLDER.test(folder) ? path : folder
}

/** Returns the entry whose hidden name is all that protects the path. */
function findHiddenEntry(path: string, rules: Bounds['rules']): string | undefined {
  const [root] = rules.write.filter((folder) => isWithin(path, folder)).sort((a, b) => b.length - a.length)
  if (root === undefined || rules.protected.some((run) => isWithin(path, run) && !isWithin(root, run))) return undefined
  const names = relative(root, path).split('/')
  const last = names.findLastIndex((name) => name.startsWith('.'))
  return last < 0 || names.some(isAlwaysProtected) ? undefined : join(root, ...names.slice(0, last + 1))
}

function allowing(what: string, allowance: Allowance, bounds: Bounds): Explanation {
  return { text: `The sandbox ${what}. To allow it, ${startWith(allowance, bounds)}.`, allowance }
}

function startWith({ kind, target }: Allowance, { isFromApi, isOffline }: Bounds): string {
  if (isFromApi) return `start the session with sandbox: { ${kind}: [${JSON.stringify(target)}] }`
  return `start arf with --allow-${kind} ${quote(target)}${kind === 'net' && isOffline ? ' in place of --no-net' : ''}`
}

function onlyUnconfined({ isFromApi }: Bounds): string {
  return `Only ${isFromApi ? 'sandbox: false' : '--no-sandbox'} allows that`
}

/**
 * R chooses the text, so it must not be able to pass for more of the sentence or for a terminal's escape. Nor may it run
 * anything when the person copies it into a shell.
 */
function quote(text: string): string {
  if (/^[\p{L}\p{N}_./:@+-]*$/u.test(text)) return text
  if (!/['\p{C}]/u.test(text)) return `'${text}'`
  const escape = (letter: string) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, '0')}`
  return JSON.stringify(text).replace(/[$`!\p{C}]/gu, escape)
}
