import { isUtf8 } from 'node:buffer'
import { mkdir, readFile, writeFile } from 'node:fs/promises'
import { join, parse, relative, resolve } from 'node:path'

import type { Address } from '../client/address.js'
import { exchange, exchangeJson } from '../client/exchange.js'
import { cliClient } from '../client/identity.js'
import { ignoring } from '../debug.js'
import { deferred } from '../deferred.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { Condition, Notice, WirePlot } from '../protocol/results.js'
import { print } from './output.js'

interface Flags {
  file: string
  args: string[]
  plotsDir: string | undefined
  timeout: number | undefined
}

/** Returns the status to exit with. */
export async function runScriptFile(
  { file, args, plotsDir, timeout }: Flags,
  findSocket: () => Promise<string | Address>,
): Promise<number> {
  const script = await readScript(file)
  const socket = await findSocket()
  const savePlot = plotsDir === undefined ? undefined : await plotSaver(plotsDir, parse(file).name)
  const token = deferred<string>()
  const interrupt = () =>
    token.promise
      .then((known) => exchange(socket, 'interrupt', { token: known }, { waitMs: limits.quickReplyMs }))
      .catch(ignoring('interrupting a script'))
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, interrupt)

  // Each piece is written in turn, so that stdout and stderr keep their order on one terminal.
  let written: Promise<unknown> = Promise.resolve()
  let failure: unknown
  const take = async ({ method, params }: Notice) => {
    if (method === 'output') await print(params.text, params.type === 'stderr' ? process.stderr : process.stdout)
    if (method === 'plot') await savePlot?.(params)
  }
  const onNotice = (notice: Notice) => {
    if (notice.method === 'accepted') return token.resolve(notice.params.token)
    // A script whose output has nowhere to go is stopped, as Rscript would be.
    return (written = written
      .then(() => take(notice))
      .catch((error: unknown) => (failure ? undefined : ((failure = error), interrupt()))))
  }

  const params = { ...script, path: file, args, cwd: process.cwd(), timeout_ms: timeout, interrupt_on_timeout: true }
  const stream = ['accepted', 'output', 'plot']
  const result = await exchangeJson(socket, 'run', { ...params, ...cliClient(), stream }, { onNotice }).finally(
    async () => {
      await written
      if (failure) throw failure
    },
  )
  const { condition, status } = result as { condition: Condition | null; status: number }
  if (!condition) return status & 0xff
  await reportError(file, condition)
  return 1
}

/** JSON can carry only text, so any other file goes as its bytes. */
async function readScript(file: string): Promise<{ code: string; base64?: true }> {
  try {
    const bytes = await readFile(file)
    return isUtf8(bytes) && !bytes.includes(0)
      ? { code: bytes.toString() }
      : { code: bytes.toString('base64'), base64: true }
  } catch (error) {
    throw new ArfError('NO_CODE_PROVIDED', `cannot read ${file}: ${(error as Error).message}`)
  }
}

/** A page that comes again, since the script has added to it, keeps its file. */
async function plotSaver(folder: string, name: string): Promise<(plot: WirePlot) => Promise<void>> {
  const numbers = new Map<number | null, number>()
  const fail = ({ message }: Error) =>
    Promise.reject(new ArfError('OUTPUT_ERROR', `cannot save plots in ${folder}: ${message}`))
  await mkdir(folder, { recursive: true }).catch(fail)
  return ({ page, format, data }) => {
    if (!numbers.has(page)) numbers.set(page, numbers.size + 1)
    return writeFile(
      join(folder, `${name}-${String(numbers.get(page)).padStart(3, '0')}.${format}`),
      data,
      'base64',
    ).catch(fail)
  }
}

async function reportError(file: string, { message, call, line, traceback }: Condition): Promise<void> {
  const headline = `Error${call ? ` in ${call}` : ''}: ${message.replace(/<text>(?=:\d)/, () => file)}`
  const calls = traceback.map((frame, index) => `  ${index + 1}. ${frame}\n`).join('')
  await print(
    `${file}${line ? `:${line}` : ''}: ${headline}\n${calls && `Traceback, outermost call first:\n${calls}`}`,
    process.stderr,
  )
  if (process.env.GITHUB_ACTIONS !== 'true') return
  // GitHub reads a command only at the start of a line, and takes a path from the repository's root.
  const path = relative(process.env.GITHUB_WORKSPACE ?? '.', resolve(file)).replaceAll('\\', '/')
  const place = `file=${path.replace(/[%\r\n:,]/g, encodeURIComponent)}${line ? `,line=${line}` : ''}`
  await print(`\n::error ${place}::${headline.replace(/[%\r\n]/g, encodeURIComponent)}\n`)
}
