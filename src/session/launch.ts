import { delimiter, join } from 'node:path'

import { executable } from '../native/addon.js'
import type { LaunchOptions } from '../native/binding.js'

/** Which R to start, and how. */
export interface RLaunch {
  home: string
  /** R's own start-up flags, such as `--vanilla`. */
  args: string[]
  env: NodeJS.ProcessEnv
  cwd?: string
  /** Spare the processes that left R's process group. */
  keepChildren?: boolean
  /** With either, R shares this process's streams and process group. Without, it is headless. */
  mode?: 'console' | 'script'
}

export function launchOptions({ home, args, env: given, cwd, keepChildren, mode }: RLaunch): LaunchOptions {
  const env = Object.fromEntries(
    Object.entries(given).filter((entry): entry is [string, string] => entry[1] !== undefined),
  )
  // R's script sets its own, and warns about one that differs. An empty profile path would hide the user's profile.
  delete env.R_HOME
  env.ARF_WORKER_MODE = mode ?? 'headless'
  if (env.R_PROFILE_USER === '') delete env.R_PROFILE_USER
  // Not every R's script puts its own libR first, and another R's would die in silence against this R_HOME.
  env.LD_LIBRARY_PATH = [join(home, 'lib'), env.LD_LIBRARY_PATH].filter(Boolean).join(delimiter)

  return {
    guard: executable('arf-guard'),
    // `R CMD` gives the worker the environment that this R needs, which only its own scripts know.
    argv: [
      join(home, 'bin', 'R'),
      'CMD',
      executable('arf-r'),
      '--quiet',
      ...(mode === 'script' ? [] : ['--interactive']),
      '--no-save',
      '--no-restore',
      '--no-readline',
      ...args,
    ],
    env,
    cwd,
    ownGroup: !mode,
    sweep: !mode && !keepChildren,
    graceMs: 100,
    budgetMs: 1000,
  }
}
