/** What the methods return, for those that arf's own clients call by name. */
export interface Results {
  evaluate: EvaluateResult & Partial<WireDetails>
  release: { released: boolean }
  answer: { accepted: boolean }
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

/** What a streaming request says before its reply. */
export type Notice =
  | { method: 'accepted'; params: { token: string } }
  | { method: 'output'; params: TextOutput }
  | { method: 'plot'; params: WirePlot }
  | { method: 'prompt'; params: { token: string; text: string; is_code: boolean } }

/** What a result or an error's data gains when the workspace went back because of the request. */
export type SetbackFields = { rolled_back: true; undone: string[]; lost: string[]; started_at?: string }

export interface Details extends EvaluateResult, Partial<SetbackFields> {
  condition: Condition | null
  warnings: string[]
  plots: Plot[]
  outputs: Output[]
  duration_ms: number
  truncated: boolean
}

export interface WireDetails extends Omit<Details, 'plots' | 'outputs'> {
  plots: WirePlot[]
  outputs: (TextOutput | { type: 'plot'; index: number })[]
}

export type WirePlot = Omit<Plot, 'data'> & { data: string }

export interface Condition {
  message: string
  classes: string[]
  call: string | null
  /** Outermost call first. */
  traceback: string[]
}

export interface TextOutput {
  /** `value` is the text of a value that R printed by itself. */
  type: 'stdout' | 'stderr' | 'value'
  text: string
}

export type Output = TextOutput | { type: 'plot'; plot: Plot }

export interface PlotOptions {
  /** Default `png`. */
  format?: 'png' | 'svg'
  /** In pixels. Default 840 by 840. */
  width?: number
  height?: number
  /** Pixels to the inch, which sets the size of text and lines. Default 120. */
  resolution?: number
}

export interface Plot {
  format: 'png' | 'svg'
  width: number
  height: number
  /** A private file with the same bytes, which lasts as long as R does. */
  path: string
  data: Buffer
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

/** What a sandbox allows. docs/security.md has what it allows in every case. */
export interface SandboxStatus {
  /** The folders and files that R can write, beside its temp folder and `library`. */
  write: string[]
  /** The hidden paths that it was allowed to read. */
  read: string[]
  net: string[]
  /** The variables that it was allowed to have. */
  env: string[]
  /** The names of the variables that it doesn't get. */
  withheld: string[]
  /** Where its packages are installed, if that is a folder that lasts. */
  library: string | null
  /** A sentence for each thing that this system can't enforce. */
  not_enforced: string[]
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
  /** Only for a session that has one. */
  sandbox?: SandboxStatus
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
