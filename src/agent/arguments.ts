// Reads a tool's command line. It takes neither clipanion nor zod, which need longer to load than a call needs to run.
import { attempt } from '../attempt.js'
import { ArfError } from '../protocol/errors.js'

/** How one field of a tool's input is written on a command line. */
export interface Field {
  name: string
  /** Of each item, for a list. A value of any other type is written as JSON. */
  type: 'string' | 'boolean' | 'json'
  isList: boolean
  isRequired: boolean
  /** Whether it can be given by its position. Any field can be given by its flag. */
  isOperand: boolean
}

export type Signature = Field[]

/** The flags that are not the tool's own, and whether each takes a value. */
export type OtherFlags = ReadonlyMap<string, boolean>

export interface Arguments {
  input: Record<string, unknown>
  /** Where to read the code from, if the tool takes code and the line has none. `-` is stdin. */
  codeFile: string | undefined
  others: [flag: string, value: string | undefined][]
}

/** R code can start with a minus, as in `-1` or `-x + 1`. */
const FLAG = /^(--?[a-z][\w-]*)(?:=(.*))?$/is

export function flagOf({ name }: Field): string {
  return `--${name.replaceAll('_', '-')}`
}

export function takesCode(signature: Signature): boolean {
  return signature.some(({ name }) => name === 'code')
}

/** This comes before the rest is read, since it says which session has the signature. */
export function findProject(args: string[]): string | undefined {
  const flags = args.includes('--') ? args.slice(0, args.indexOf('--')) : args
  const at = flags.findLastIndex((arg) => /^--project(=|$)/.test(arg))
  return at === -1 ? undefined : flags[at] === '--project' ? flags[at + 1] : flags[at]?.slice('--project='.length)
}

export function readArguments(signature: Signature, args: string[], otherFlags: OtherFlags = new Map()): Arguments {
  const read: Arguments = { input: {}, codeFile: undefined, others: [] }
  const operands: string[] = []
  const rest = [...args]
  for (let arg = rest.shift(); arg !== undefined; arg = rest.shift()) {
    const [, flag, attached] = FLAG.exec(arg) ?? []
    if (flag === undefined) {
      operands.push(...(arg === '--' ? rest.splice(0) : [arg]))
      continue
    }
    const takeValue = () => attached ?? rest.shift() ?? refuse(`${flag} needs a value.`)
    const takeNothing = () => (attached === undefined ? undefined : refuse(`${flag} takes no value.`))
    const field = signature.find((each) => flag === flagOf(each) || flag === negationOf(each))
    if (field?.type === 'boolean') read.input[field.name] = takeNothing() ?? flag === flagOf(field)
    else if (field) give(read.input, field, takeValue())
    else if (flag === '--project') takeValue()
    else if (flag === '--file' && takesCode(signature)) read.codeFile = takeValue()
    else if (otherFlags.has(flag)) read.others.push([flag, otherFlags.get(flag) ? takeValue() : takeNothing()])
    else refuse(`There is no flag ${flag}. If it is not meant as a flag, put -- before it.`)
  }

  for (const field of signature.filter(({ isOperand }) => isOperand)) {
    if (field.name in read.input && !field.isList) continue
    for (const text of operands.splice(0, field.isList ? Infinity : 1)) give(read.input, field, text)
  }
  if (operands.length > 0)
    refuse(`${JSON.stringify(operands[0])} is one argument too many. Put quotes round text that has spaces.`)

  if ('code' in read.input && read.codeFile !== undefined) refuse('Give the code or --file, not both.')
  if (takesCode(signature) && (read.input.code ?? '-') === '-') read.codeFile ??= '-'
  const missing = signature.find(({ name, isRequired }) => isRequired && name !== 'code' && !(name in read.input))
  if (missing) refuse(`The argument <${missing.name}> is missing.`)
  return read
}

function negationOf(field: Field): string | undefined {
  return field.type === 'boolean' ? flagOf(field).replace('--', '--no-') : undefined
}

/** Text that is not JSON stays text, and the tool's schema then says what it expected. */
function give(input: Arguments['input'], field: Field, text: string): void {
  const { name, type, isList } = field
  const value = type === 'string' ? text : (attempt((): unknown => JSON.parse(text), 'reading a value') ?? text)
  if (name in input && !isList) refuse(`${flagOf(field)} is given twice.`)
  input[name] = isList ? [...((input[name] as unknown[] | undefined) ?? []), value] : value
}

function refuse(message: string): never {
  throw new ArfError('INVALID_PARAMS', message)
}
