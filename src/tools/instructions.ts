import { allowsPackageHosts, type SandboxOptions } from '../sandbox/options.js'
import { describeCap } from '../worker/memory-cap.js'
import type { TargetInfo } from './target.js'

interface Bounds {
  sandbox: SandboxOptions | false
  maxMemory: number
}

export interface InstructionFacts extends TargetInfo {
  /** An R of our own has these. */
  own?: Bounds & { recover: boolean }
}

/** Tells the model what it has, so that it doesn't spend calls on finding out. */
export function writeInstructions({ foundVersion, cwd, own }: InstructionFacts): string {
  const files = !own
    ? 'and files too if the session has the sandbox'
    : own.sandbox && process.platform === 'linux'
      ? 'and the files that the code made, overwrote or deleted'
      : 'but not files'
  const undo = `r_undo puts the workspace back as it was before the last r_eval, or the last few, ${files}.`
  const unknownFolder = own ? ', started in the folder that the client has open, if it names one' : ''
  const where = cwd ? `, started in the working folder ${cwd}` : unknownFolder
  return [
    `These tools drive one live R${foundVersion ? ` ${foundVersion}` : ''}${where}.`,
    'Variables and packages persist between calls.',
    ...(own
      ? [
          own.recover ? `${undo} If R crashes, the workspace comes back by itself.` : 'There is no undo.',
          describeBounds(own),
        ]
      : [
          'A person may be using the same session, and it has whatever sandbox they gave it.',
          'r_transcript shows what they ran and saw.',
          `If it keeps checkpoints, ${undo}`,
        ]),
  ].join(' ')
}

function describeBounds({ sandbox, maxMemory }: Bounds): string {
  const memory = `R and its programs share ${describeCap(maxMemory)}.`
  if (!sandbox) return `R has no sandbox, and runs with all of the user's rights. ${memory}`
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
    `install.packages() ${allowsPackageHosts(sandbox) ? 'works, and ' : ''}installs into a library that ${sandbox.isolate ? 'goes when R does' : 'is kept for this project'}. So do renv and pak.`,
    memory,
    "A reply says when the sandbox has refused something, and which flag would allow it. If the client can, the user is then asked, and the reply says whether you may try again. Otherwise only the user can add that flag, so tell them and don't look for a way round.",
  ].join(' ')
}
