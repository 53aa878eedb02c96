import { readFileSync } from 'node:fs'
import { isatty } from 'node:tty'

import { UsageError } from 'clipanion'

import { chooseHistoryPlace } from '../config/history-place.js'
import type { Script } from '../console/script.js'
import { ArfError } from '../protocol/errors.js'
import type { StartingCommand } from './commands/start-base.js'
import { serverOptions } from './server-options.js'
import { readSettings } from './settings.js'

interface ConsoleFlags
  extends
    StartingCommand,
    Record<
      'withIpc' | 'noBanner' | 'noCompletion' | 'noAutoMatch' | 'noReadline' | 'recover' | 'save' | 'restore',
      boolean
    > {
  trailing: string[]
  expressions?: string[]
  file?: string
  reprex?: 'off' | 'on' | 'format'
}

export async function runConsole(flags: ConsoleFlags): Promise<number> {
  const script = scriptOf(flags)
  if (!flags.withIpc && (flags.bind ?? flags.pidFile) !== undefined)
    throw new UsageError('--ipc-bind and --ipc-pid-file need --with-ipc.')
  if (flags.withIpc && script)
    throw new UsageError('--with-ipc needs a terminal. For a server without one, use `arf headless`.')

  const { loaded, r } = await readSettings(flags)
  const args = [
    ...flags.rArgs,
    ...(flags.save ? ['--save'] : []),
    ...(flags.restore ? ['--restore'] : []),
    // A script finds its own path by looking for `--file=` in `commandArgs()`, as under Rscript.
    ...(flags.file === undefined ? [] : [`--file=${flags.file}`]),
    ...flags.trailing,
  ]
  const launch = { home: r.r_home, args, env: process.env, cwd: process.cwd() }
  // The terminal sends these signals to R as well. R handles them, so arf must not exit on them.
  for (const signal of ['SIGINT', 'SIGQUIT']) process.on(signal, () => {})

  if (script) {
    for (const warning of r.warnings) process.stderr.write(`Warning: ${warning}\n`)
    return (await import('../console/script.js')).runScript({ ...launch, mode: 'script' }, flags.image, script)
  }

  const { Console } = await import('../console/console.js')
  const console = new Console({
    launch: { ...launch, mode: 'console' },
    rVersion: r.resolved_version,
    loaded,
    historyPlace: chooseHistoryPlace(flags, loaded),
    server: serverOptions(flags, loaded.config),
    recover: flags.recover,
    restore: flags.image,
    withIpc: flags.withIpc,
    isPlain: flags.noReadline || process.env.TERM === 'dumb',
    autoMatches: !flags.noAutoMatch,
    completes: !flags.noCompletion && (loaded.config.completion?.enabled ?? true),
    reprex: flags.reprex ?? loaded.config.startup?.reprex ?? 'off',
    showBanner: !flags.noBanner && (loaded.config.startup?.show_banner ?? true),
    warnings: r.warnings,
  })
  for (const signal of ['SIGTERM', 'SIGHUP']) process.on(signal, () => console.quit(true))
  return console.run()
}

/** Returns the code to run as a script, or undefined if the console should be interactive. */
function scriptOf({ expressions, file }: ConsoleFlags): Script | undefined {
  if (expressions && file !== undefined) throw new UsageError('Give -e or -f, not both.')
  if (expressions) return { name: '<text>', bytes: Buffer.from(expressions.join('\n')) }
  if (file !== undefined) return { name: file, bytes: readScript(file) }
  if (!isatty(0)) return { pipe: process.stdin }
  if (!isatty(1))
    throw new UsageError('The console needs a terminal for its output. To run a script, use -e, -f or a pipe.')
  return undefined
}

function readScript(path: string): Buffer {
  try {
    return readFileSync(path)
  } catch (error) {
    throw new ArfError('STARTUP_FAILED', `cannot read ${path}: ${(error as Error).message}`)
  }
}
