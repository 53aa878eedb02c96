import { checkSandboxOptions, type SandboxOptions } from './options.js'
import type { Sandbox, SandboxTarget } from './sandbox.js'

/** The sandbox's code is loaded only for a session that has one. Pass the result at once to a workspace, which will close it. */
export async function openSandbox(
  given: boolean | SandboxOptions | undefined,
  target: SandboxTarget,
): Promise<Sandbox | undefined> {
  if (given === undefined || given === false) return undefined
  const options = checkSandboxOptions(given)
  return (await import('./sandbox.js')).Sandbox.open(options, target)
}
