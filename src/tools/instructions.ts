import { allowsPackageHosts, type SandboxOptions } from '../sandbox/options.js'
import { describeCap } from '../worker/memory-cap.js'

interface Bounds {
  sandbox: SandboxOptions | false
  maxMemory: number | undefined
}

/** What is known of the R behind the tools, without waiting for it. */
export interface Facts {
  foundVersion?: string | null
  cwd?: string
  /** An R that is there for the model has these. `isShared` means that a host program uses it too, and `keeps` that it has r_resume. */
  own?: Bounds & { recover: boolean; isShared?: boolean; keeps?: boolean }
  /** Sentences on what an earlier session has left. */
  kept?: string
  /** The names of the tools that the model has, unless it has them all. */
  tools?: readonly string[]
}

/** Tells the model what it has, so that it doesn't spend calls on finding out. */
export function writeInstructions(facts: Facts): string {
  const { foundVersion, cwd, own } = facts
  const has = (tool: string) => facts.tools?.includes(tool) ?? true
  const undo = `r_undo puts the workspace back as it was before the last r_eval, or the last few, ${describeUndoOfFiles(facts)}.`
  const unknownFolder = own ? ', started in the folder that the client has open, if it names one' : ''
  const where = cwd ? `, started in the working folder ${cwd}` : unknownFolder
  return [
    `These tools drive one live R${foundVersion ? ` ${foundVersion}` : ''}${where}.`,
    'Variables and packages persist between calls.',
    facts.kept,
    ...(own
      ? [
          own.isShared && 'The application uses the same R, and may put data in it or read your results.',
          own.recover && has('r_undo') ? undo : 'There is no undo.',
          own.recover && 'If R crashes, the workspace comes back by itself.',
          describeBounds(own),
        ]
      : [
          'A person may be using the same session, and it has whatever sandbox they gave it.',
          has('r_transcript') && 'r_transcript shows what they ran and saw.',
          has('r_undo') && `If it keeps checkpoints, ${undo}`,
        ]),
  ]
    .filter(Boolean)
    .join(' ')
}

/** Ends a sentence on what an undo puts back. */
export function describeUndoOfFiles({ own }: Facts): string {
  if (!own) return 'and files too if the session has the sandbox'
  return own.sandbox && process.platform === 'linux'
    ? 'and the files that the code made, overwrote or deleted'
    : 'but not files'
}

/** The sentences that a tool's description ends with, for a model that never sees the instructions. */
export function describeBoundsBriefly({ own }: Facts): string {
  if (!own) return ''
  const { sandbox } = own
  if (!sandbox) return " R has no sandbox, and runs with all of the user's rights."
  const network = sandbox.net && sandbox.net.length > 0 ? 'the hosts that the user has allowed' : undefined
  const hosts = [allowsPackageHosts(sandbox) && 'package repositories, so install.packages() works', network]
  const reach = hosts.filter(Boolean).reverse().join(' and ')
  return ` R is sandboxed: it writes in the working folder and tempdir(), and reaches ${reach ? `only ${reach}` : 'no host'}. If a reply says that the sandbox refused something, tell the user and don't look for a way round.`
}

function describeBounds({ sandbox, maxMemory }: Bounds): string {
  const memory = maxMemory === undefined ? '' : ` R and its programs share ${describeCap(maxMemory)}.`
  if (!sandbox) return `R has no sandbox, and runs with all of the user's rights.${memory}`
  const also = (list: readonly string[] = []) => (list.length > 0 ? `, and also ${list.join(', ')}` : '')
  const apartFrom = (list: readonly string[] = []) => (list.length > 0 ? `, apart from ${list.join(', ')}` : '')
  const hosts = sandbox.net || []
  return [
    'R runs in a sandbox, and so does all that it starts.',
    `It can write in tempdir() and in the working folder, unless that is the home folder or above it${also(sandbox.write)}.`,
    'Hidden files and folders there stay read-only, apart from a few such as .gitignore and .Rbuildignore. So do renv and whatever .Rprofile loads.',
    sandbox.isolate
      ? `It can read only the system, R, its libraries and the folders that it can write${also(sandbox.read)}.`
      : `It can't read other R sessions' temp folders, or the hidden files of the home folder${apartFrom(sandbox.read)}.`,
    `Variables that ${sandbox.isolate ? "R doesn't need" : 'are named as secrets or hold one'} are withheld${apartFrom(sandbox.env)}.`,
    hosts.includes('*')
      ? 'It can reach any host.'
      : allowsPackageHosts(sandbox)
        ? `Of the network it reaches only CRAN, Bioconductor and Posit's package manager${also(hosts)}.`
        : `It can reach no host, not even CRAN${apartFrom(hosts)}.`,
    `install.packages() ${allowsPackageHosts(sandbox) ? 'works, and ' : ''}installs into a library that ${sandbox.isolate ? 'goes when R does' : 'is kept for this project'}. So do renv and pak.${memory}`,
    "A reply says when the sandbox has refused something, and which setting would allow it. If the user can be asked, the reply says whether you may try again. Otherwise only the user can change that setting, so tell them and don't look for a way round.",
  ].join(' ')
}
