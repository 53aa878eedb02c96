import { ArfError } from '../protocol/errors.js'
import { checkParams, forkParams, requestParams } from '../protocol/params.js'
import { schemas } from '../protocol/schemas.js'
import { toWireDetails, withWirePlots } from '../protocol/wire-details.js'
import { compareVariables } from '../protocol/variable-changes.js'
import { run } from '../workspace/operations/run.js'
import type { Method } from './dispatch.js'
import { type MethodContext, workspaceFor } from './operation-method.js'
import { readRequester } from './requester.js'
import type { Streams } from './streams.js'

/** `run_fork` is not a parameter of `run`, since an older session would ignore that and run the script in its own workspace. */
export function forkMethod(context: MethodContext, streams: Streams): Method {
  const schema = run.schema(schemas)
  return async (json, peer) => {
    const common = checkParams(requestParams, json)
    const { env, checkpoint } = checkParams(forkParams, json)
    const script = checkParams(schema, json)
    const { forks, launch } = workspaceFor(context, common.branch)
    if (forks.obstacle) throw new ArfError('INVALID_PARAMS', forks.obstacle)
    const requester = readRequester(common, peer)
    const changes = compareVariables(launch.env, env ?? launch.env)
    const variables = launch.sandbox?.admitVariables(changes) ?? changes

    const { details, value } = await streams
      .follow(common.stream, peer, ({ readInput, ...notifications }) => {
        const options = {
          timeoutMs: common.timeout_ms ?? undefined,
          waitedMs: common.waited_ms ?? undefined,
          ifStartedAt: common.if_started_at || undefined,
          author: requester.author,
          keepRedraws: common.keep_redraws ?? false,
          isVisible: true,
          scriptPath: script.path,
          details: common.plot ?? {},
          ...notifications,
        }
        const admitted = context.admission.admit(run, options, requester)
        return forks.run({ ...script, variables, checkpoint }, { ...admitted, readInput })
      })
      .catch((error: unknown) => Promise.reject(withWirePlots(error)))
    return { ...toWireDetails(details), ...value }
  }
}
