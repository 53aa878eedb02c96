import { ignoring } from '../debug.js'
import type { IpcPolicy, RInfo, SessionEntry, SessionResult } from '../protocol/results.js'
import { version } from '../native/version.js'
import { describeSession } from '../workspace/operations/describe-session.js'
import type { Workspace } from '../workspace/workspace.js'

/** How long `session` waits for an R that has no request. It may be deep in an idle callback, and then counts as busy. */
const ANSWER_MS = 500

const reasons = {
  starting: 'R is still starting',
  busy: 'R is busy evaluating another expression',
  stopping: 'R is shutting down',
}

const osNames: Record<string, string> = { darwin: 'macos', win32: 'windows' }
const archNames: Record<string, string> = { x64: 'x86_64', arm64: 'aarch64' }

/** Answers the `session` method. */
export class SessionStatus {
  readonly #workspace: Workspace
  /** Callers share a question that is under way, or each would find R busy with the other's. */
  #asking: Promise<RInfo | undefined> | undefined

  constructor(workspace: Workspace) {
    this.#workspace = workspace
  }

  async describe(entry: SessionEntry, policy: IpcPolicy): Promise<SessionResult> {
    const { activity } = this.#workspace
    if (activity === 'idle') {
      this.#asking ??= this.#ask()
        .catch(ignoring('asking R about its session'))
        .finally(() => (this.#asking = undefined))
    }
    const r = (await this.#asking) ?? null
    const busyReason = this.#workspace.prompt?.isCode
      ? 'R is in the debugger, at the prompt of browser()'
      : reasons.busy
    return {
      arf_version: version,
      pid: entry.pid,
      os: osNames[process.platform] ?? process.platform,
      arch: archNames[process.arch] ?? process.arch,
      r_home: entry.r_home,
      socket_path: entry.socket_path,
      started_at: entry.started_at,
      log_file: entry.log_file,
      history_session_id: entry.history_session_id,
      ipc_policy: policy,
      r,
      r_unavailable_reason: r ? null : activity === 'idle' || activity === 'busy' ? busyReason : reasons[activity],
      hint: null,
      sandbox: this.#workspace.sandbox,
    }
  }

  async #ask(): Promise<RInfo> {
    return this.#workspace.run(describeSession, null, { timeoutMs: ANSWER_MS }).value
  }
}
