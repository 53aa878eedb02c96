/** What each method returns. */
export interface Results {
  evaluate: EvaluateResult
  user_input: { accepted: boolean }
  session: SessionResult
  history: { entries: HistoryEntry[]; session_id: bigint | null }
  restart: { accepted: boolean; started_at: string }
  interrupt: { interrupted: boolean }
  shutdown: { accepted: boolean }
}

export interface EvaluateResult {
  stdout: string
  stderr: string
  value: string | null
  error: string | null
}

export interface IpcPolicy {
  silent: { mode: 'restricted'; allowed_functions: string[] } | { mode: 'unrestricted' }
  visible: { mode: 'approval_required' | 'approval_not_required' }
}

export interface RInfo {
  version: string
  platform: string
  locale: string
  cwd: string
  loaded_namespaces: string[]
  attached_packages: string[]
  lib_paths: string[]
}

export interface SessionResult {
  arf_version: string
  pid: number
  os: string
  arch: string
  r_home: string | null
  socket_path: string
  started_at: string
  log_file: string | null
  history_session_id: bigint | null
  ipc_policy: IpcPolicy
  r: RInfo | null
  r_unavailable_reason: string | null
  hint: string | null
}

export interface HistoryEntry {
  command: string
  timestamp: string | null
  cwd: string | null
  exit_status: number | null
  session_id: bigint | null
}

export interface HistoryRuntime {
  state: 'persistent' | 'volatile' | 'unavailable'
  path: string | null
  reason: 'configured' | 'fallback' | 'initialization_failed' | null
  detail: string | null
}

/** A running session, as `arf ipc list` shows it. */
export interface SessionEntry {
  pid: number
  r_version: string | null
  r_home: string | null
  socket_path: string
  /** Where the session started. */
  cwd: string
  started_at: string
  session_type: 'headless' | 'interactive'
  log_file: string | null
  history_session_id: bigint | null
}
