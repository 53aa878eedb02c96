import { existsSync } from 'node:fs'
import { isAbsolute, resolve } from 'node:path'

import { attempt } from '../attempt.js'
import { placeIn } from '../config/history-place.js'
import { resolveR } from '../config/r/resolve.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import { openSandbox } from '../sandbox/open.js'
import type { SandboxOptions } from '../sandbox/options.js'
import type { SandboxTarget } from '../sandbox/sandbox.js'
import { buildEnvironment, type EnvironmentChanges } from '../subprocess/environment.js'
import { keepAtPath } from '../workspace/keep/at-path.js'
import { stripEscapes } from '../workspace/output/text.js'
import { plotStyle } from '../workspace/plot-style.js'
import { Workspace } from '../workspace/workspace.js'
import { assertOptions } from './options.js'
import { Session } from './session.js'
import type { PlotOptions, TextOutput } from './types.js'

/** How much of what R printed goes into the error if it fails to start. */
const STARTUP_OUTPUT_CHARACTERS = 2000

export interface StartOptions {
  /** An R_HOME, or a folder that holds `bin/R`. */
  rHome?: string
  /** A version or range, such as `4.4` or `>=4.3`. */
  rVersion?: string
  /** By default it is this process's working folder at the start. */
  cwd?: string
  /** Changes to this process's environment. Null unsets a variable. */
  env?: EnvironmentChanges
  /** R's own start-up flags, such as `--vanilla`. */
  args?: string[]
  /** The default for every call. */
  plot?: PlotOptions
  /** Record commands in `r.db` in this folder. By default they are only kept in memory, for R's `history()`. */
  historyDir?: string
  /** The most output that one call keeps. Default 64 MiB. */
  maxOutputBytes?: number
  /** At the end, spare processes that left R's process group. */
  keepChildren?: boolean
  /** Keep a checkpoint from before each call, for `undo()` and to come back from a crash or an ignored interrupt. With `keep` it is the default. */
  recover?: boolean
  /** Start from an image that `save()` wrote. */
  restore?: string
  /** Keep the workspace in this file as it changes, and begin from what the file has. docs/resuming.md explains. */
  keep?: string
  /** Confine R and all that it starts. docs/security.md has the defaults, which the lists widen. */
  sandbox?: boolean | SandboxOptions
  /** The most bytes that R and its children may use together. */
  maxMemory?: number
  /** @internal Files that a sandbox must keep R from changing, and the history that it must hide. */
  ownerPaths?: Pick<SandboxTarget, 'ownersFiles' | 'history' | 'outputFolder' | 'questions' | 'pool'>
  /** @internal A session that has ended, whose transcript this one's continues. */
  continues?: Session
  /** Gets the text that belongs to no call: that of start-up, and of callbacks that run while R is idle. */
  onIdleOutput?(output: TextOutput): void
  /** @internal The text for `onIdleOutput` keeps the escapes that redraw a line. */
  keepRedraws?: boolean
}

/** Starts an R of your own. It runs anything, and it doesn't keep Node alive or outlive it. */
export async function startSession(options: StartOptions = {}): Promise<Session> {
  assertOptions('start', options)
  const settled = withAbsolutePaths(options)
  return sessionOn(await keepIfAsked(await startWorkspace(settled), settled), settled)
}

/** The workspace must be one that no one has used. */
export async function keepIfAsked(workspace: Workspace, { keep, recover }: StartOptions): Promise<Workspace> {
  const warn = (message: string) => process.emitWarning(`${message} (${keep})`)
  if (keep !== undefined) await keepAtPath(workspace, keep, { warn, recover })
  return workspace
}

/** Settles the working folder and every path, so that a later `process.chdir()` moves nothing. */
export function withAbsolutePaths<Options extends StartOptions>(options: Options): Options & { cwd: string } {
  const settled = { ...options, cwd: options.cwd === undefined ? '.' : options.cwd }
  for (const name of ['cwd', 'rHome', 'historyDir', 'restore', 'keep'] as const) {
    const path = settled[name]
    if (path === undefined) continue
    // A failed look-up of a user's folder must not give them the service's, which may hold everyone's.
    if (!path && (name === 'cwd' || name === 'keep'))
      throw new ArfError(
        'INVALID_PARAMS',
        `${name} must be a ${name === 'cwd' ? 'folder' : 'file'}'s path, not ${JSON.stringify(path)}`,
      )
    if (typeof path !== 'string') throw new ArfError('INVALID_PARAMS', `${name} must be a path, not ${typeof path}`)
    if (!isAbsolute(path) && attempt(() => process.cwd()) === undefined)
      throw new ArfError('STARTUP_FAILED', `the working folder no longer exists, so ${name} must be an absolute path`)
    settled[name] = resolve(path)
  }
  return settled
}

/** Every call counts as visible in a session of one's own, since there is no one else to hide it from. */
export function sessionOn(workspace: Workspace, { plot }: StartOptions): Session {
  return new Session(workspace, { plot, visible: true })
}

export async function startWorkspace(given: StartOptions): Promise<Workspace> {
  const options = withAbsolutePaths(given)
  const { cwd, args = [], keepChildren, historyDir, maxOutputBytes = limits.outputBytes, onIdleOutput } = options
  plotStyle(options.plot)
  if (!existsSync(cwd)) throw new ArfError('STARTUP_FAILED', `the folder ${cwd} does not exist`)
  if (!(maxOutputBytes > 0 && maxOutputBytes <= limits.settableBytes)) {
    throw new ArfError(
      'INVALID_PARAMS',
      `maxOutputBytes must be from 1 to ${limits.settableBytes}, not ${maxOutputBytes}`,
    )
  }
  const env = environmentWith(options.env)
  const isChosen = options.rHome !== undefined || options.rVersion !== undefined
  const { r_home, resolved_version } = await resolveR(
    isChosen ? options : { rHome: env.ARF_R_HOME || undefined, rVersion: env.ARF_R_VERSION || undefined },
    {},
  )

  const history = historyDir === undefined ? undefined : placeIn(historyDir)
  const { restore, maxMemory } = options
  const target = { rHome: r_home, rVersion: resolved_version, env, cwd, restore, history: history?.path }
  const sandbox = await openSandbox(options.sandbox, {
    ...target,
    chosenVariables: Object.keys(options.env ?? {}),
    // Only arf's own commands have files of their own.
    isFromApi: options.ownerPaths?.ownersFiles === undefined,
    ...options.ownerPaths,
  })

  let printed = ''
  const warn = (text: string) => process.emitWarning(text)
  const workspace = new Workspace({
    launch: { home: r_home, args, env, cwd, keepChildren, sandbox, maxMemory },
    history: history && { place: history, warn },
    outputBytes: maxOutputBytes,
    recover: options.recover === true,
    restore,
    keepRedraws: options.keepRedraws,
    earlierTranscript: options.continues?.ownWorkspace?.transcript,
    onText(type, text) {
      printed = (printed + stripEscapes(text)).slice(-STARTUP_OUTPUT_CHARACTERS)
      onIdleOutput?.({ type, text })
    },
  })
  try {
    await workspace.ready
    return workspace
  } catch (error) {
    await workspace.close('R failed to start')
    throw new ArfError('STARTUP_FAILED', `${(error as Error).message}\n${printed}`.trimEnd())
  }
}

function environmentWith(changes: EnvironmentChanges | undefined): ReturnType<typeof buildEnvironment> {
  try {
    return buildEnvironment('inherit', changes)
  } catch (error) {
    throw new ArfError('INVALID_PARAMS', (error as Error).message)
  }
}
