import { existsSync } from 'node:fs'
import { resolve } from 'node:path'

import { placeIn } from '../config/history-place.js'
import { resolveR } from '../config/r/resolve.js'
import { History } from '../history/history.js'
import { recall } from '../history/recall.js'
import { recorder } from '../history/recorder.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import { buildEnvironment, type EnvironmentChanges } from '../subprocess/environment.js'
import { Evaluation } from '../session/evaluation.js'
import { RHost } from '../session/r-host.js'
import { plotStyle } from '../session/plot-style.js'
import { stripEscapes } from '../session/text.js'
import type { Work } from '../session/work.js'
import type { Backend, BackendOptions, Running } from './backend.js'
import { Session } from './session.js'
import type { PlotOptions, TextOutput } from './types.js'

/** How much of what R printed goes into the error if it fails to start. */
const LAST_WORDS = 2000

export interface StartOptions {
  /** An R_HOME, or a folder that holds `bin/R`. */
  rHome?: string
  /** A version or range, such as `4.4` or `>=4.3`. */
  rVersion?: string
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
  /** Gets the text that belongs to no call: that of start-up, and of callbacks that run while R is idle. */
  onIdleOutput?(output: TextOutput): void
  /** @internal The text for `onIdleOutput` keeps the escapes that redraw a line. */
  keepRedraws?: boolean
}

/** Starts an R of your own. It runs anything, and it doesn't keep Node alive or outlive it. */
export async function startSession(options: StartOptions = {}): Promise<Session> {
  return new Session(await startBackend(options), { plot: options.plot })
}

export async function startBackend(options: StartOptions): Promise<LocalBackend> {
  const { cwd, args = [], keepChildren, historyDir, maxOutputBytes = limits.outputBytes, onIdleOutput } = options
  plotStyle(options.plot)
  if (cwd !== undefined && !existsSync(cwd)) throw new ArfError('STARTUP_FAILED', `the folder ${cwd} does not exist`)
  if (!(maxOutputBytes > 0 && maxOutputBytes <= limits.settableBytes)) {
    throw new ArfError(
      'INVALID_PARAMS',
      `maxOutputBytes must be from 1 to ${limits.settableBytes}, not ${maxOutputBytes}`,
    )
  }
  const env = environmentWith(options.env)
  const isChosen = options.rHome !== undefined || options.rVersion !== undefined
  const { r_home } = await resolveR(
    isChosen ? options : { rHome: env.ARF_R_HOME || undefined, rVersion: env.ARF_R_VERSION || undefined },
    {},
  )

  let printed = ''
  const host = new RHost(
    { home: r_home, args, env, cwd: cwd && resolve(cwd), keepChildren },
    {
      keepRedraws: options.keepRedraws,
      onText(type, text) {
        printed = (printed + stripEscapes(text)).slice(-LAST_WORDS)
        // Away from the channel's reader, a callback that throws is the caller's own uncaught exception.
        if (onIdleOutput) queueMicrotask(() => onIdleOutput({ type, text }))
      },
      onHistory: (added, wanted) => recall(history, { added, wanted, allSessions: false }),
    },
  )
  const history = new History(historyDir === undefined ? {} : placeIn(historyDir), (text) => process.emitWarning(text))
  try {
    await host.ready
  } catch (error) {
    await history.close()
    throw new ArfError('STARTUP_FAILED', `${(error as Error).message}\n${printed}`.trimEnd())
  }
  return new LocalBackend(host, history, maxOutputBytes)
}

function environmentWith(changes: EnvironmentChanges | undefined): ReturnType<typeof buildEnvironment> {
  try {
    return buildEnvironment('inherit', changes)
  } catch (error) {
    throw new ArfError('INVALID_PARAMS', (error as Error).message)
  }
}

export class LocalBackend implements Backend {
  readonly #host: RHost
  readonly #history: History
  readonly #outputLimit: number

  constructor(host: RHost, history: History, outputLimit: number) {
    this.#host = host
    this.#history = history
    this.#outputLimit = outputLimit
  }

  get pid(): number | undefined {
    return this.#host.runtime.pid
  }

  get isAlive(): boolean {
    return this.#host.runtime.activity !== 'stopping'
  }

  run(work: Work, { plot = {}, onText, onPlot, onPrompt, keepRedraws }: BackendOptions): Running {
    return new Evaluation(this.#host.runtime, work, {
      details: plot,
      outputLimit: this.#outputLimit,
      isStreamed: onText !== undefined,
      onText,
      onPlot,
      onPrompt,
      keepRedraws,
      onCompletion: recorder(this.#history, work, true),
    })
  }

  async interrupt(): Promise<boolean> {
    return this.#host.runtime.interrupt()
  }

  async restart(): Promise<void> {
    await this.#host.restart()
  }

  async close(): Promise<void> {
    await this.#host.stop('The session is closed', true)
    await this.#history.close()
  }
}
