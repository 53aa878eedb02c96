import { rmSync, writeSync } from 'node:fs'
import { resolve } from 'node:path'

import { type BaseContext, Cli, Command, Option } from 'clipanion'

import { type Arguments, findProject, readArguments, type Signature } from '../../agent/arguments.js'
import { ask, EXIT, explainDenial } from '../../agent/client.js'
import type { StartReport } from '../../agent/launch.js'
import { reachSession } from '../../agent/reach.js'
import { chosenVariables, findPlace, type Place, readRecord, type Settings } from '../../agent/record.js'
import { attempt } from '../../attempt.js'
import { reportingFailure, show } from '../agent-call.js'
import { describeCommand } from '../descriptions.js'
import { integerOption, readMemoryCap } from '../options.js'
import { print } from '../output.js'
import { readSandboxFlags } from './sandbox-flags.js'
import { ToolsCommand } from './tools-base.js'

/** Long enough for a meal or a meeting. */
const DEFAULT_IDLE_SECONDS = 7200
const LONGEST_IDLE_SECONDS = 14 * 86_400
const STOP_MS = 30_000

export const PROJECT_DESCRIPTION = 'The folder whose session to use (default: this one)'

export type AgentContext = BaseContext & { args: string[] }

export class AgentStartCommand extends ToolsCommand {
  static override paths = [['agent', 'start']]
  static override usage = Command.Usage({
    description: "Start this folder's session unless it is running, and describe it",
    details:
      "Any tool's command starts the session too, and takes these flags. They hold until `arf agent stop`, even if the session ends by itself and starts again.",
    examples: [['Let R reach one more host', '$0 agent start --allow-net api.example.com']],
  })

  project = Option.String('--project', { description: PROJECT_DESCRIPTION })
  idleSeconds = integerOption(
    '--idle',
    `End the session after so long with no call and no running code (default ${DEFAULT_IDLE_SECONDS})`,
    1,
    LONGEST_IDLE_SECONDS,
  )
  /** This process is the session. */
  serve = Option.Boolean('--serve', false, { hidden: true })

  async execute(): Promise<number> {
    const args = (this.context as AgentContext).args.slice(2).filter((arg) => arg !== '--serve')
    if (this.serve) return this.#serve(findPlace(), { flags: args, variables: chosenVariables() })
    return reportingFailure(async () => {
      const { place, settings } = await readCommandLine([], args)
      return reachSession(place, settings, (record) => show(ask(record, 'describe', {}), record))
    })
  }

  async #serve(place: Place, settings: Settings): Promise<number> {
    // The command that waits for this may have been killed. Where a sandbox forbids sockets, Node can't tell what kind
    // of file its stdout is, and `process.stdout` drops all text.
    const report = (said: StartReport) => attempt(() => writeSync(1, `${JSON.stringify(said)}\n`))
    let server
    try {
      server = await this.#open(place, settings)
      await server?.ready()
      report({})
    } catch (error) {
      const { message } = error as Error
      report({ error: server ? `R did not start: ${message}` : explainDenial(message).message })
    }
    await server?.ended
    return EXIT.done
  }

  /** Returns undefined if another process serves the folder. */
  async #open(place: Place, settings: Settings) {
    const claim = await (await import('../../agent/claim.js')).Claim.take(place)
    if (!claim) return undefined
    const notes: string[] = []
    const project = new (await import('../../tools/project.js')).Project(undefined)
    const plan = await this.planOwnR(project, (warnings) => notes.push(...warnings.map((text) => `Warning: ${text}`)))
    const { limits, idleSeconds = DEFAULT_IDLE_SECONDS } = this
    const { AgentServer } = await import('../../agent/server.js')
    return new AgentServer({ ...plan, place, claim, settings, limits, idleSeconds, notes })
  }
}

export class AgentStopCommand extends Command {
  static override paths = [['agent', 'stop']]
  static override usage = Command.Usage({
    description: "End this folder's session",
    details: 'Code that is running is interrupted. The files of plots are removed, and the flags are forgotten.',
    examples: [['When the work is done', '$0 agent stop']],
  })

  project = Option.String('--project', { description: PROJECT_DESCRIPTION })

  async execute(): Promise<number> {
    return reportingFailure(async () => {
      const place = findPlace(this.project)
      const outcome = await ask(readRecord(place), 'stop', {}, STOP_MS)
      if (!outcome) attempt(() => rmSync(place.record))
      await print(outcome?.stdout ?? `No R session is running in ${place.folder}.\n`)
      return EXIT.done
    })
  }
}

/** Reads a tool's arguments, among which may be the flags of `arf agent start`. A mistake in either is refused here. */
export async function readCommandLine(
  signature: Signature,
  args: string[],
): Promise<{ place: Place; settings: Settings; given: Arguments }> {
  const { flags: known } = await describeCommand({ start: async () => AgentStartCommand }, 'start')
  const spellings = new Map(
    known.flatMap((flag) => {
      const names = flag.value ? flag.names : flag.names.flatMap((name) => [name, name.replace('--', '--no-')])
      return names.map((name) => [name, flag] as const)
    }),
  )
  const given = readArguments(signature, args, new Map([...spellings].map(([name, { value }]) => [name, !!value])))
  const flags = given.others.map(([name, value]) => {
    const flag = spellings.get(name)
    // The session starts in the project's folder, which need not be this one.
    const isPath = flag?.value === 'FILE' || flag?.value === 'FOLDER'
    return value === undefined ? name : `${flag?.names.at(-1)}=${isPath ? resolve(value) : value}`
  })
  if (flags.length > 0) await checkFlags(flags)
  return { place: findPlace(findProject(args)), settings: { flags, variables: chosenVariables() }, given }
}

async function checkFlags(flags: string[]): Promise<void> {
  const command = Cli.from(AgentStartCommand).process(['agent', 'start', ...flags], {}) as AgentStartCommand
  readSandboxFlags(command, true)
  readMemoryCap(command.maxMemory)
}
