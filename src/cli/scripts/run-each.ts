import { setMaxListeners } from 'node:events'
import { readdir, stat } from 'node:fs/promises'
import { availableParallelism } from 'node:os'
import { join, parse } from 'node:path'

import { exchangeJson } from '../../client/exchange.js'
import { ignoring } from '../../debug.js'
import { ArfError } from '../../protocol/errors.js'
import { limits } from '../../protocol/limits.js'
import type { ChosenSession } from '../chosen-session.js'
import { JunitFile } from './junit.js'
import { plotSaver } from './plot-saver.js'
import { Report } from './report.js'
import type { ScriptResult, Verdict } from './result.js'
import { abortOnSignals, readScript, type ScriptFile, type Sending, sendScript } from './send.js'
import { SpooledText } from './spooled-text.js'

interface Flags {
  files: string[]
  jobs: number | undefined
  timeout: number | undefined
  failFast: boolean
  plotsDir: string | undefined
  junit: string | undefined
}

interface Job {
  script: ScriptFile
  onPlot: Sending['onPlot']
}

/** Returns the status to exit with. */
export async function runEach(flags: Flags, session: ChosenSession): Promise<number> {
  const { timeout, failFast, jobs: width = Math.min(availableParallelism(), limits.scriptForks) } = flags
  const jobs = await planJobs(flags)
  const junit = flags.junit === undefined ? undefined : await JunitFile.open(flags.junit)
  const socket = await session.findSocket()
  // All the scripts start from the same moment, and none waits for what the session does afterwards.
  const { id: checkpoint } = (await exchangeJson(socket, 'checkpoint', { timeout_ms: limits.longestTimeoutMs })) as {
    id: string
  }

  const [interrupted, stopper] = [abortOnSignals(), new AbortController()]
  const signal = AbortSignal.any([interrupted, stopper.signal])
  setMaxListeners(width, signal)
  const report = new Report(jobs.length)
  const results = jobs.map(({ script: { path } }): ScriptResult => ({ path, verdict: { name: 'skipped' }, ms: 0 }))
  let fault: unknown
  const onFault = (error: unknown) => {
    fault ??= error
    stopper.abort()
  }
  // The workers share one iterator, so each takes the next job that no other has.
  const waiting = jobs.entries()
  const work = async () => {
    for (const [index, { script, onPlot }] of waiting) {
      if (signal.aborted) return
      const [output, startedAt] = [new SpooledText(), performance.now()]
      const sending: Sending = {
        socket,
        timeout,
        fork: { checkpoint },
        signal,
        onPlot,
        onText: ({ text }) => output.add(text),
      }
      report.noteStart(script.path)
      const verdict = await judge(script, sending, onFault)
      if (failFast && verdict.name === 'failed') stopper.abort()
      const result = { path: script.path, verdict, ms: performance.now() - startedAt }
      results[index] = junit ? { ...result, output: output.readEnd(JunitFile.OUTPUT_BYTES) } : result
      await report.add(result, output).finally(() => output.close())
    }
  }
  await Promise.all(Array.from({ length: Math.min(width, jobs.length) }, () => work().catch(onFault)))

  await session.ask('release', { checkpoint }).catch(ignoring('releasing a checkpoint'))
  await junit?.write(results)
  await report.end(results)
  if (interrupted.aborted) return 130
  if (fault) throw fault
  return results.every(({ verdict }) => verdict.name === 'passed') ? 0 : 1
}

/** `onFault` gets an error that is not this script's, and that the next script would meet too. */
async function judge(script: ScriptFile, sending: Sending, onFault: (error: ArfError) => void): Promise<Verdict> {
  try {
    const { status, failure } = await sendScript(script, sending)
    return status === 0
      ? { name: 'passed' }
      : { name: 'failed', failure: failure ?? { headline: `It quit with status ${status}` } }
  } catch (error) {
    if (!(error instanceof ArfError)) throw error
    if (error.code === 'R_INTERRUPTED' && sending.signal.aborted) return { name: 'stopped' }
    if (!['TIMEOUT', 'R_INTERRUPTED', 'INVALID_REQUEST'].includes(error.code)) onFault(error)
    return { name: 'failed', failure: { headline: error.message } }
  }
}

/** Every file is read first, so that a wrong name stops the command before any script has run. */
async function planJobs({ files, plotsDir }: Flags): Promise<Job[]> {
  const jobs: Job[] = []
  const plotNames = new Set<string>()
  for (const given of files) {
    for (const path of await listScripts(given)) {
      const { name } = parse(path)
      // Files of one name in several folders must not overwrite each other's plots, even where case doesn't count.
      let plotName = name
      for (let count = 2; plotNames.has(plotName.toLowerCase()); count++) plotName = `${name}.${count}`
      plotNames.add(plotName.toLowerCase())
      const script = await readScript(path)
      jobs.push({ script, onPlot: plotsDir === undefined ? undefined : await plotSaver(plotsDir, plotName) })
    }
  }
  return jobs
}

/** A folder stands for the R files that are directly in it. */
async function listScripts(path: string): Promise<string[]> {
  const found = await stat(path).catch(ignoring('looking at a script, which reading it will report'))
  if (!found?.isDirectory()) return [path]
  const entries = await readdir(path, { withFileTypes: true }).catch(({ message }: Error) => {
    throw new ArfError('NO_CODE_PROVIDED', `cannot read ${path}: ${message}`)
  })
  const scripts = entries.flatMap((entry) =>
    !entry.isDirectory() && /^[^.].*\.r$/is.test(entry.name) ? entry.name : [],
  )
  if (scripts.length === 0) throw new ArfError('NO_CODE_PROVIDED', `the folder ${path} has no .R file`)
  return scripts.sort().map((name) => join(path, name))
}
