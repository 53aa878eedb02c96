// The names that each function of the API takes as options. A misspelt one must not pass for one that is in force.
import { ArfError } from '../protocol/errors.js'

const run = ['signal', 'timeout', 'onOutput', 'onPlot', 'onInput']
const get = [...run, 'onWarning', 'unbox', 'as', 'schema']
const start = `rHome rVersion cwd env args plot historyDir maxOutputBytes keepChildren recover restore sandbox maxMemory
  onIdleOutput`.split(/\s+/)

const names = {
  run,
  look: [...run, 'stale'],
  eval: [...run, 'plot', 'atomic', 'visible', 'changes', 'width'],
  set: [...run, 'onWarning'],
  get,
  value: [...get, 'visible'],
  call: [...get, 'named'],
  undo: [...run, 'steps', 'files'],
  rollback: [...run, 'files'],
  fork: ['signal', 'timeout', 'keepSeed'],
  script: ['signal', 'timeout', 'name', 'path', 'check'],
  start: [...start, 'keep'],
  pool: [...start, 'size', 'setup'],
  acquire: ['cwd', 'keep'],
  connect: ['pid', 'socket', 'visible', 'plot', 'name', 'waitForBlankLine'],
  transcript: ['since', 'limit'],
  plot: ['format', 'width', 'height', 'resolution', 'saved', 'drafts'],
}
/** arf's own front ends pass these too. */
const INTERNAL = ['continues', 'keepRedraws', 'onRefused', 'ownerPaths']

export function assertOptions(kind: keyof typeof names, options: unknown): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options))
    throw new ArfError(
      'INVALID_PARAMS',
      `The options must be an object, not ${Array.isArray(options) ? 'an array' : String(options)}`,
    )
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined) continue
    if (!names[kind].includes(name) && !INTERNAL.includes(name))
      throw new ArfError(
        'INVALID_PARAMS',
        `There is no option ${JSON.stringify(name)} here, only ${names[kind].join(', ')}`,
      )
    if (name === 'plot') assertOptions('plot', value)
    if (name === 'files' && typeof value !== 'boolean')
      throw new ArfError('INVALID_PARAMS', `files must be true or false, not ${JSON.stringify(value)}`)
    if (name === 'as' && value !== 'plain' && value !== 'arrow')
      throw new ArfError('INVALID_PARAMS', `as must be "plain" or "arrow", not ${JSON.stringify(value)}`)
  }
}
