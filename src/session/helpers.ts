import { Call, type CallOptions } from './call.js'
import type { RObject } from './data/r-object.js'
import { serialize } from './data/serialize.js'
import { Unserializer } from './data/unserialize.js'
import type { Helper } from './messages.js'
import { readCondition } from './report.js'
import type { Runtime } from './runtime.js'

/** Asks the worker's own R code a question of arf's. It prints nothing and leaves no trace. */
export async function askHelper(
  runtime: Runtime,
  name: Helper,
  argument: RObject = null,
  options?: CallOptions,
): Promise<RObject> {
  const answer = new Unserializer()
  const listener = { onText() {}, onData: (bytes: Buffer) => answer.push(bytes) }
  const action = { type: 'helper', name, argument: serialize(argument), traceless: true } as const
  const { outcome, report } = await new Call(runtime, { action, listener }, options).result
  if (outcome !== 'success') throw new Error(readCondition(report).message)
  return answer.end()
}
