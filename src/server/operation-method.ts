import { Serialized } from '../data/serialize.js'
import { type SilentPolicy, syntaxRefusal } from '../policy/policy.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import { checkParams, requestParams } from '../protocol/params.js'
import type { Details, EvaluateResult } from '../protocol/results.js'
import { schemas } from '../protocol/schemas.js'
import { effectFieldsOf, toWireDetails, withWirePlots } from '../protocol/wire-details.js'
import { normalizeCode } from '../workspace/code.js'
import { check } from '../workspace/operations/check.js'
import type { Form } from '../workspace/operations/named-data.js'
import type { PublicOperation } from '../workspace/operations/operation.js'
import type { Workspace } from '../workspace/workspace.js'
import type { Admission, Requester } from './admission.js'
import { DataResult } from './data-result.js'
import type { Method } from './dispatch.js'
import { readRequester } from './requester.js'
import type { Streams } from './streams.js'

/** The parts of a session that the socket's methods use. */
export interface MethodContext {
  workspace: Workspace
  admission: Admission
  policy: SilentPolicy
}

export function workspaceFor({ workspace }: MethodContext, branch: string | null | undefined): Workspace {
  return typeof branch === 'string' ? workspace.branches.get(branch).workspace : workspace
}

/** Makes the socket's method for an operation. What differs between operations follows from their traits. */
export function operationMethod<Params, Value>(
  operation: PublicOperation<Params, Value>,
  context: MethodContext,
  streams: Streams,
): Method {
  const { admission } = context
  const { takesCode, runsUserCode, visibility, reply, returnsData, isUntimed } = operation
  const schema = operation.schema(schemas)
  return async (json, peer) => {
    const common = checkParams(requestParams, json)
    const params = checkParams(schema, json)
    const workspace = workspaceFor(context, common.branch)
    const requester = readRequester(common, peer)
    const timeoutMs = common.timeout_ms ?? (isUntimed ? undefined : limits.defaultTimeoutMs)
    const isVisible = visibility === 'optional' ? common.visible === true : visibility === 'visible'
    const hasDetails = reply === 'text' ? common.details === true : reply === 'details'
    const isAtomic = runsUserCode && common.atomic === true

    const isUnderPolicy = takesCode && !isVisible
    const refusal = isUnderPolicy
      ? findRefusal((params as { code: string }).code, timeoutMs, { ...context, workspace }, requester)
      : undefined
    if (refusal) throw await refusal

    let isAsTyped = false
    const { outcome, details, value } = await streams
      .follow(common.stream, peer, (notifications) => {
        const options = admission.admit(
          operation,
          {
            timeoutMs,
            waitedMs: common.waited_ms ?? undefined,
            author: requester.author,
            interruptOnTimeout: common.interrupt_on_timeout ?? false,
            keepRedraws: common.keep_redraws ?? false,
            isVisible,
            isAtomic,
            scriptPath: operation.scriptPath?.(params),
            acceptsStale: operation.worksAtPrompt && common.stale === true,
            ifStartedAt: common.if_started_at || undefined,
            staysSerialized: returnsData,
            changes: takesCode && common.changes === true,
            width: common.width ?? undefined,
            details: hasDetails ? (common.plot ?? {}) : undefined,
            ...notifications,
          },
          requester,
        )
        isAsTyped = options.evalMode === 'typed'
        return workspace.run(operation, params, options)
      })
      .catch((error: unknown) => Promise.reject(withWirePlots(error)))

    if (isUnderPolicy && outcome === 'syntaxError') throw syntaxRefusal(details.error ?? '')
    if (reply === 'value' && outcome !== 'success')
      throw new ArfError(
        'INTERNAL_ERROR',
        `R failed to answer ${operation.name}: ${details.error}`,
        undefined,
        details.workspace,
      )
    if (returnsData) {
      const form = common.serialized ? 'serialized' : ((params as { as?: Form | null }).as ?? undefined)
      // After an R error there is nothing to put in any form.
      return value instanceof Serialized
        ? new DataResult(toWireDetails(details), value, form)
        : { ...toWireDetails(details), object: null }
    }
    if (reply === 'value') return value
    if (hasDetails) return { ...toWireDetails(details), ...value }
    // The original protocol's result has four keys, and gains others only for a request that asks for what they describe.
    const { truncated, changes } = details
    const effect = (isAtomic || details.workspace !== 'kept') && effectFieldsOf(details)
    return Object.assign(toPlainResult(details, isAsTyped), effect, { changes }, common.stream && { truncated }, value)
  }
}

/** The check is synchronous for allowed code. Awaiting a promise would let later requests overtake this request. */
function findRefusal(
  code: string,
  timeoutMs: number | undefined,
  context: MethodContext,
  requester: Requester,
): Promise<ArfError> | ArfError | undefined {
  const refusal = context.policy.check(normalizeCode(code))
  if (!refusal?.askR) return refusal?.error
  const { result } = context.workspace.run(check, { code }, context.admission.admit(check, { timeoutMs }, requester))
  return result.then(({ details: { error } }) => (error === null ? refusal.error : syntaxRefusal(error)))
}

/**
 * Code that ran as if typed printed its values and its error itself, so they are in the output and not in their own
 * fields.
 */
function toPlainResult(details: Details, isAsTyped: boolean): EvaluateResult {
  const { stdout, stderr, value, error, outputs } = details
  if (!isAsTyped) return { stdout, stderr, value, error }
  const printed = outputs.map((output) => (output.type === 'stdout' || output.type === 'value' ? output.text : ''))
  return { stdout: printed.join(''), stderr, value: null, error: null }
}
