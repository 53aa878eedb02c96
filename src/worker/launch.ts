import { existsSync, readFileSync, realpathSync } from 'node:fs'
import { delimiter, join } from 'node:path'

import { executable } from '../native/addon.js'
import type { LaunchOptions } from '../native/binding.js'
import type { Sandbox } from '../sandbox/sandbox.js'
import { heapFlags } from './memory-cap.js'

/**
 * `R CMD` sets these, and plain R doesn't. Left in place, they would make R's children act as if under `R CMD
 * check`, and would override the user's paper size.
 */
const SET_BY_R_CMD = [
  'R_CMD',
  'R_VERSION',
  'R_OSTYPE',
  'R_PAPERSIZE',
  'R_PAPERSIZE_USER',
  'TEXINPUTS',
  'BIBINPUTS',
  'BSTINPUTS',
]

/** Which R to start, and how. */
export interface RLaunch {
  home: string
  /** R's own start-up flags, such as `--vanilla`. */
  args: string[]
  env: NodeJS.ProcessEnv
  /** An absolute path. */
  cwd: string
  /** Spare the processes that left R's process group. */
  keepChildren?: boolean
  /** With either, R shares this process's streams and process group. Without, it is headless. */
  mode?: 'console' | 'script'
  sandbox?: Sandbox
  /** The most bytes for R and its children together. */
  maxMemory?: number
}

/** An R in a sandbox needs `tempRoot`, the folder that all of its temp folders will be in. */
export function launchOptions(launch: RLaunch, tempRoot = '', undoStores: string[] = []): LaunchOptions {
  const { home, args, keepChildren, mode, maxMemory } = launch
  const { env: given = launch.env, policy } = launch.sandbox?.prepare(tempRoot, undoStores) ?? {}
  const env = Object.fromEntries(
    Object.entries(given).filter((entry): entry is [string, string] => entry[1] !== undefined),
  )
  // An empty profile path would hide the user's profile.
  if (env.R_PROFILE_USER === '') delete env.R_PROFILE_USER
  env.ARF_WORKER_MODE = mode ?? 'headless'
  if (maxMemory) env.ARF_WORKER_MAX_MEMORY = String(maxMemory)
  const flags = [
    '--quiet',
    '--no-save',
    '--no-restore',
    '--no-readline',
    mode === 'script' ? '--no-echo' : '--interactive',
    ...heapFlags(maxMemory),
  ]

  return {
    guard: executable('arf-guard'),
    argv: [...prepareFor(home, env), executable('arf-r'), ...flags, ...args],
    env,
    ownGroup: !mode,
    // A confined process can open no file once its guard has gone, so none is left to run on.
    sweep: !mode && (!keepChildren || policy !== undefined),
    graceMs: 100,
    budgetMs: 1000,
    sandbox: policy,
    maxMemory,
  }
}

/**
 * Has the worker load this R's own library, since another's would die in silence against this R_HOME. It changes `env`,
 * and returns the command that the worker is run through.
 */
function prepareFor(home: string, env: Record<string, string>): string[] {
  const ahead = (folder: string, rest: string | undefined) => [join(home, folder), rest].filter(Boolean).join(delimiter)
  if (process.platform === 'win32') {
    const pathName = Object.keys(env).find((name) => name.toUpperCase() === 'PATH') ?? 'PATH'
    env[pathName] = ahead('bin/x64', env[pathName])
    env.R_HOME = home
    return []
  }

  // R's script sets its own, and warns about one that differs.
  delete env.R_HOME
  // `R CMD` gives the worker the environment that this R needs, which only its own scripts know.
  const throughR = [...launcherOf(home), 'CMD']
  env.ARF_WORKER_UNWANTED = [...SET_BY_R_CMD, 'GLIBC_TUNABLES'].filter((name) => !(name in env)).join(' ')
  // macOS drops the loader's variables on the way through a shell, so there it is set after the last one.
  if (process.platform === 'darwin')
    return [...throughR, '/usr/bin/env', `DYLD_LIBRARY_PATH=${ahead('lib', env.DYLD_LIBRARY_PATH)}`]
  // With huge pages R starts sooner, and a fork of a large workspace has far fewer page tables to copy.
  env.GLIBC_TUNABLES ??= 'glibc.malloc.hugetlb=1'
  env.LD_LIBRARY_PATH = ahead('lib', env.LD_LIBRARY_PATH)
  return throughR
}

/**
 * R's script has the path of its home written in it. In macOS's framework that is a link to the current version, whichever
 * version the script belongs to. Such a script is run with its own home in that place.
 */
function launcherOf(home: string): string[] {
  const script = join(home, 'bin/R')
  const text = existsSync(script) ? readFileSync(script, 'utf8') : ''
  const [, named] = /^R_HOME_DIR="?([^"$\n]+)"?$/m.exec(text) ?? []
  if (!named || named === home || !existsSync(named) || realpathSync(named) === realpathSync(home)) return [script]
  // The home is an argument, so that it stays text whatever is in it.
  const moved = text.replace(/^R_\w+=.*/gm, (assignment) => assignment.replaceAll(named, '${arf_home}'))
  return ['/bin/bash', '-c', `arf_home=$1; shift\n${moved}`, script, home]
}
