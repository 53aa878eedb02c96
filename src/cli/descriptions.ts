// What each command says of itself, for `--help` and for the shells' completions.
import { Cli, type CommandClass } from 'clipanion'

/** Loads each command, by its words after `arf`. */
export type CommandTable = Record<string, () => Promise<CommandClass>>

export interface Flag {
  names: string[]
  /** What its value is called, if it takes one. */
  value: string | undefined
  description: string
}

export interface Description {
  /** Its words after `arf`. */
  name: string
  summary: string
  details: string
  /** What it takes besides flags, such as `<file> ...`. */
  operands: string
  flags: Flag[]
  examples: [purpose: string, command: string][]
}

/** clipanion has no place for the name of a flag's value. Bars separate the only values that there are. */
const FLAGS_BY_VALUE = {
  BYTES: '--max-request-bytes --max-output-bytes',
  CODE: '--eval',
  FILE: '--config --file --ipc-pid-file --junit --keep --log-file --restore-from',
  FOLDER: '--cwd --history-dir --plots-dir --r-home',
  HOST: '--allow-net',
  ID: '--release',
  MS: '--timeout --wait',
  N: '--cursor --jobs --limit --max-connections --max-output-chars --max-ppsize --min-nsize --min-vsize --steps',
  NAME: '--allow-env --ipc-eval-allow-function --name',
  PATH: '--allow-read --allow-write --ipc-bind --project --socket',
  PID: '--pid',
  SECONDS: '--idle',
  SIZE: '--max-memory',
  TEXT: '--grep',
  TIME: '--since',
  VERSION: '--with-r-version',
  'arf|radian|r': '--from',
  'off|on|format': '--reprex',
}
const valueNames = new Map(
  Object.entries(FLAGS_BY_VALUE).flatMap(([value, flags]) => flags.split(' ').map((flag) => [flag, value])),
)
/** `run-command.ts` takes these before clipanion sees them. */
const CONSOLE_FLAGS: Flag[] = [
  { names: ['--args'], value: undefined, description: 'Give all that follows to R, for commandArgs(TRUE)' },
  { names: ['-V', '--version'], value: undefined, description: "Print arf's version" },
]

export async function describeCommand(commandTable: CommandTable, name: string): Promise<Description> {
  const command = (await commandTable[name]?.()) as CommandClass & { description?: Description }
  // A command that reads its own arguments has none for clipanion to describe.
  if (command.description) return command.description
  const [definition] = Cli.from(command, { binaryName: 'arf', enableColors: false }).definitions()
  const flags = (definition?.options ?? []).map(({ definition: written, description = '' }): Flag => {
    const [spellings = '', placeholder] = written.split(' ')
    const names = spellings.split(',')
    const value = placeholder && (valueNames.get(names.at(-1) ?? '') ?? placeholder)
    return { names, value: name === 'ipc transcript' && value === 'TIME' ? 'ID' : value, description }
  })
  return {
    name,
    summary: command.usage?.description ?? '',
    details: definition?.details ?? '',
    operands: (definition?.usage.match(/<[^>]+>|\[[^-\]][^\]]*\]|\.\.\./g) ?? []).join(' '),
    flags: [...flags, ...(name ? [] : CONSOLE_FLAGS)],
    examples: definition?.examples ?? [],
  }
}

export function describeCommands(commandTable: CommandTable): Promise<Description[]> {
  return Promise.all(Object.keys(commandTable).map((name) => describeCommand(commandTable, name)))
}
