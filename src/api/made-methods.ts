import type { PublicOperation } from '../workspace/operations/operation.js'
import * as operations from '../workspace/operations/public.js'
import type { LookOptions, RunOptions } from './types.js'

type Operations = typeof operations

type MethodFor<Operation> = Operation extends PublicOperation<infer Params, infer Value> & {
  arguments: infer Names extends unknown[]
}
  ? (
      ...args: [...{ [At in keyof Names]: Params[Names[At] & keyof Params] }, options?: OptionsFor<Operation>]
    ) => Promise<Value>
  : never

type OptionsFor<Operation> = Operation extends { worksAtPrompt: true } ? LookOptions : RunOptions

type Methods = {
  [Name in keyof Operations as Operations[Name] extends { arguments: unknown } ? Name : never]: MethodFor<
    Operations[Name]
  >
}

type Run = (operation: PublicOperation<unknown, unknown>, params: object, options: RunOptions) => Promise<unknown>

/**
 * Has a method for each operation that lists its `arguments`. The method takes those parameters in that order and then
 * the options, and resolves with the operation's value.
 */
export const MadeMethods = class {
  constructor(run: Run) {
    for (const [name, operation] of Object.entries(operations)) {
      if (!('arguments' in operation)) continue
      const names: string[] = operation.arguments
      const method = (...args: unknown[]) =>
        run(operation, Object.fromEntries(names.map((key, at) => [key, args[at]])), args[names.length] ?? {})
      Object.defineProperty(this, name, { value: method, writable: true, configurable: true })
    }
  }
} as new (run: Run) => Methods
