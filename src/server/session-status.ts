import type { IpcPolicy, RInfo, SessionEntry, SessionResult } from '../protocol/results.js'
import { version } from '../protocol/version.js'
import { readRInfo } from '../session/info.js'
import type { Runtime } from '../session/runtime.js'

/** R has no request but may be deep in an idle callback, and `session` must not wait for that. */
const PATIENCE_MS = 500

const reasons = {
  starting: 'R is still starting',
  busy: 'R is busy evaluating another expression',
  stopping: 'R is shutting down',
}

const osNames: Record<string, string> = { darwin: 'macos', win32: 'windows' }
const archNames: Record<string, string> = { x64: 'x86_64', arm64: 'aarch64' }

/** Answers the `session` method. */
export class SessionStatus {
  /** Callers share a question that is under way, or each would find R busy with the other's. */
  #asking: Promise<RInfo | null> | undefined

  async describe(runtime: Runtime, entry: SessionEntry, policy: IpcPolicy): Promise<SessionResult> {
    const { activity } = runtime
    if (activity === 'idle') {
      this.#asking = readRInfo(runtime, PATIENCE_MS)
        .catch(() => null)
        .finally(() => (this.#asking = undefined))
    }
    const r = (await this.#asking) ?? null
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
      r_unavailable_reason: r ? null : reasons[activity === 'idle' ? 'busy' : activity],
      hint: null,
    }
  }
}
