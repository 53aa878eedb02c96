import { resolve } from 'node:path'
import type { Writable } from 'node:stream'

import { chooseHistoryPlace } from '../config/history-place.js'
import { ignoring } from '../debug.js'
import { addon } from '../native/addon.js'
import { openSandbox } from '../sandbox/open.js'
import { realPath } from '../sandbox/paths.js'
import type { HeadlessServer } from '../server/headless.js'
import { openLogFile } from '../server/log-file.js'
import { SessionOutput } from '../server/session-output.js'
import { keepAtPath } from '../workspace/keep/at-path.js'
import { Workspace } from '../workspace/workspace.js'
import { readSandboxFlags, type SandboxFlags } from './commands/sandbox-flags.js'
import type { StartingCommand } from './commands/start-base.js'
import { notEnforced } from './not-enforced.js'
import { readMemoryCap } from './options.js'
import { formatJson, print } from './output.js'
import { serverOptions } from './server-options.js'
import { readSettings } from './settings.js'

interface HeadlessFlags extends StartingCommand, SandboxFlags, Record<'json' | 'quiet' | 'keepChildren', boolean> {
  recover?: boolean
  logFile?: string
  keep?: string
  maxMemory?: string
}

interface Log {
  path: string
  descriptor: number
  stream: Writable
}

export async function runHeadless(flags: HeadlessFlags): Promise<number> {
  const warnings: string[] = []
  const log = openLog(flags.logFile, warnings)
  try {
    return await serve(flags, log, warnings)
  } catch (error) {
    // No one may be reading a detached session's stderr.
    if (log) await print(`arf: ${(error as Error).message}\n`, log.stream).catch(ignoring('printing an error'))
    throw error
  }
}

async function serve(flags: HeadlessFlags, log: Log | undefined, warnings: string[]): Promise<number> {
  const allowed = readSandboxFlags(flags, false)
  const maxMemory = readMemoryCap(flags.maxMemory)
  const { loaded, r } = await readSettings(flags)
  warnings.push(...r.warnings)
  const output = new SessionOutput(process.stdout, log?.stream ?? process.stderr, log !== undefined)
  // Warnings wait to go into the JSON. Those that come later, or without it, go to the log.
  let collecting = flags.json
  const warn = (message: string) => (collecting ? warnings.push(message) : output.log(`Warning: ${message}`))
  if (!collecting) warnings.forEach(warn)

  // R takes longest to start, so the server is loaded and opened while it does.
  const options = serverOptions(flags, loaded.config)
  const place = chooseHistoryPlace(flags, loaded)
  const sandbox = await openSandbox(allowed, {
    rHome: r.r_home,
    rVersion: r.resolved_version,
    env: process.env,
    history: place.path,
    restore: flags.image,
    ownersFiles: [loaded.path, log?.path, flags.pidFile, flags.bind],
  })
  // From the moment that R exists, a signal must let arf clean up after it.
  const signalled = new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, resolve)
  })
  const workspace = new Workspace({
    launch: {
      home: r.r_home,
      args: flags.rArgs,
      env: process.env,
      cwd: process.cwd(),
      keepChildren: flags.keepChildren,
      sandbox,
      maxMemory,
    },
    history: { place, warn },
    outputBytes: options.outputBytes,
    valueBytes: options.outputBytes,
    recover: flags.recover,
    restore: flags.image,
    onWarning: warn,
    onRecovery: (news) => output.log(news),
    onText: (stream, text) => output.onText(stream, text),
  })
  const logPath = log && realPath(log.path)
  workspace.writtenFiles.ignore((path) => path === logPath)
  if (flags.keep !== undefined) {
    // Without a server yet, a signal has only R to stop.
    const resuming = keepAtPath(workspace, resolve(flags.keep), { warn, recover: flags.recover })
    const isStopped = await Promise.race([resuming.then(() => false), signalled.then(() => true)])
    if (isStopped) await Promise.all([workspace.close('arf was stopped'), resuming])
  }
  let server: HeadlessServer
  try {
    const { HeadlessServer } = await import('../server/headless.js')
    const expected = { r_version: r.resolved_version, r_home: r.r_home, log_file: log?.path ?? null }
    server = new HeadlessServer({ ...options, workspace, output, expected, warn })
  } catch (error) {
    await workspace.close('arf failed to start')
    throw error
  }

  void signalled.then(() => server.stop(true))
  return server.run(({ session_type: _, ...session }) => {
    for (const gap of notEnforced(workspace.sandbox?.not_enforced, maxMemory)) warn(gap)
    collecting = false
    // Whoever reads the stderr that arf was started with would otherwise wait for as long as the session lasts.
    if (log) addon().redirectStderr(log.descriptor)
    const info = {
      ...session,
      ipc_policy: server.policy,
      history_runtime: workspace.history.runtime,
      r_source_override: r.r_source_override,
      warnings,
      sandbox: workspace.sandbox,
    }
    output.announce(flags.json ? formatJson(info, process.stdout) : undefined)
    if (flags.json || flags.quiet) return
    output.log(`IPC server listening on: ${session.socket_path}`)
    output.log('Headless mode ready')
  })
}

function openLog(given: string | undefined, warnings: string[]): Log | undefined {
  if (given === undefined) return undefined
  const path = resolve(given)
  try {
    return { path, ...openLogFile(path) }
  } catch (error) {
    warnings.push(`logging to stderr, as ${path} cannot be opened: ${(error as Error).message}`)
    return undefined
  }
}
