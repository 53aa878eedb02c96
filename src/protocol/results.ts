import type { WorkspaceStatus } from './errors.js'

/** What the methods return, for those that arf's own clients call by name. */
export interface Results {
  evaluate: EvaluateResult & Partial<WireDetails>
  release: { released: boolean }
  branch: BranchOpening & { started_at: string }
  end_branch: { ended: boolean }
  answer: { accepted: boolean }
  user_input: { accepted: boolean }
  session: SessionResult
  history: { entries: HistoryEntry[]; session_id: bigint | null }
  transcript: Transcript<WirePlot>
  restart: { accepted: boolean; started_at: string }
  interrupt: { interrupted: boolean }
  shutdown: { accepted: boolean }
}

export interface BranchOpening {
  /** False if there was a branch of that name already. */
  made: boolean
  /** Code was running, so the branch has the workspace from before that code. */
  stale: boolean
  /** What did not survive in the fork. */
  lost: string[]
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
  | { method: 'input'; params: { token: string } }
  | { method: 'output'; params: TextOutput }
  | { method: 'plot'; params: WirePlot }
  | { method: 'entry'; params: TranscriptEntry<WirePlot> }
  | { method: 'prompt'; params: { token: string; text: string; is_code: boolean } }

/** What a failure did to the workspace, in an error's `data` or in the result of code that raised an R error. */
export interface EffectFields {
  workspace: WorkspaceStatus
  /** The workspace went back because this request failed, or because R crashed just before it. */
  rolled_back?: true
  /** R has quit, and an undo can bring the workspace back. */
  undoable?: true
  /** After a rollback: the earlier commands that were undone, latest first, and what did not survive. */
  undone?: string[]
  lost?: string[]
  /** If the workspace was rolled back earlier: who last did that, and that client's name. */
  by?: Author['by'] | 'arf'
  client?: string
  /** The workspace's new identity, if it has one. */
  started_at?: string
}

export interface Details extends EvaluateResult, Partial<EffectFields> {
  condition: Condition | null
  warnings: string[]
  plots: Plot[]
  outputs: Output[]
  duration_ms: number
  truncated: boolean
  /** Present only if the request asked for changes. */
  changes?: Changes
  /** The code ran in the frame that the person at the console is debugging. */
  in_browser?: true
}

export interface WireDetails extends Omit<Details, 'plots' | 'outputs'> {
  plots: WirePlot[]
  outputs: (TextOutput | Widget | { type: 'plot'; index: number })[]
}

export type WirePlot = Omit<Plot, 'data'> & { data: string }

export interface Condition {
  message: string
  classes: string[]
  call: string | null
  /** Outermost call first. */
  traceback: string[]
  /** The few calls of the traceback that the user wrote or that run the user's functions, and how many others there are. */
  own_calls: string[]
  hidden_calls: number
  /** The first and last lines of the statement that failed, from 1. */
  line: number | null
  last_line: number | null
  /** The first line of the expressions that never ran, or 0 if none of them did. */
  unrun_line: number | null
}

/** Paths are relative to the working folder if they are in it. A folder's ends with a slash. */
export interface FileChanges {
  /** The files that were written while the code ran, whether it made them or overwrote them. */
  files: string[]
  /** Those of `files` that were there before. */
  overwritten: string[]
  /** A file that was renamed is here under its old name, and in `files` under its new one. */
  deleted: string[]
}

/** What going back did to files. Temp files are named only if they were not put back. */
export interface RestoredFiles {
  restored: string[]
  removed: string[]
  /** These were left alone, since someone else or a background program may have changed them. */
  changed_since: string[]
  /** These were left alone, since there was no room to keep what they held. */
  not_kept: string[]
  /** These could not be written. */
  failed: string[]
  /** There were other changes, which were not recorded. */
  incomplete: boolean
}

/** What code did to the workspace. */
export interface Changes extends FileChanges {
  /** By name, up to 1,000. `before` is null for a new variable, and `after` for a removed variable. */
  variables: { name: string; before: VariableKind | null; after: VariableKind | null }[]
  /** How many more variables changed. */
  omitted: number
  attached: string[]
  detached: string[]
  /** The device that the code left open for plots, and the `sink()` that the code left on for text. */
  diverted: { plots: string | null; text: string | null }
}

export interface VariableKind {
  class: string
  /** The dimensions or the length. Empty for a function, a model or the like. */
  shape: number[]
}

export interface TextOutput {
  /** `value` is the text of a value that R printed by itself. */
  type: 'stdout' | 'stderr' | 'value'
  text: string
}

/** An HTML widget that R printed, such as plotly's. */
export interface Widget {
  type: 'widget'
  /** Its class in R. */
  name: string
  /** A private file that holds `html`, which lasts as long as R does. */
  path: string
  /** A page that needs no other file. */
  html: string
}

export type Output = TextOutput | Widget | { type: 'plot'; plot: Plot }

export interface PlotOptions {
  /** Default `png`. */
  format?: 'png' | 'svg'
  /** In pixels. Default 840 by 840. */
  width?: number
  height?: number
  /** Pixels to the inch, which sets the size of text and lines. Default 120. */
  resolution?: number
  /** Also return the PNG and JPEG files that the code saves or shows, as with `ggsave()`. */
  saved?: boolean
  /** Also give `onPlot` an open page between expressions, so that it comes before slow code and not after. */
  drafts?: boolean
}

export interface Plot {
  /** Only a file that the code saved or showed can be `jpeg`. */
  format: 'png' | 'svg' | 'jpeg'
  width: number
  height: number
  /** A page that changes comes again with the same number. The number is null for a file that the code saved or showed. */
  page: number | null
  /** A file with the same bytes. A page's is private, and lasts as long as R does. */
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

/** What R and the programs that it has started use, as the kernel counts it. */
export interface Usage {
  /** In use now, counted as for `maxMemory`. */
  memoryBytes: number
  /** So far, on all cores together. */
  cpuMs: number
  /** Written to disk so far, including to files that have since been deleted. */
  writtenBytes: number
}

/** What a sandbox allows. docs/security.md has what it allows in every case. */
export interface SandboxStatus {
  /** Present if R reads only the system, R, its libraries and the paths below. */
  isolate?: true
  /** The folders and files that R can write, beside its temp folder and `library`. */
  write: string[]
  /** The hidden paths that R may read. */
  read: string[]
  net: string[]
  /** The variables that R was allowed to have. */
  env: string[]
  /** The names of the variables that R doesn't get. */
  withheld: string[]
  /** Where R installs packages, if that folder outlasts the session. */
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
  /** Present only for a session that has a sandbox. */
  sandbox?: SandboxStatus
}

export interface HistoryEntry {
  command: string
  timestamp: string | null
  cwd: string | null
  exit_status: number | null
  session_id: bigint | null
  /** This field and the next come only on request, and are null if history did not record them. */
  by?: Author['by'] | null
  client?: string | null
}

/** Who ran a command. */
export interface Author {
  by: 'person' | 'client'
  /** What the client calls itself. */
  client?: string
}

export interface TranscriptEntry<Image = Plot> {
  /** Ids increase, in the order in which the commands began. */
  id: number
  /** `arf` is for what the session did by itself, such as coming back from a crash. */
  by: Author['by'] | 'arf'
  client: string | null
  command: string
  started_at: string
  /** A `note` is not R code, as with the console's `:undo`. */
  status: 'running' | 'success' | 'error' | 'interrupted' | 'note'
  /** Output and messages together, in order. */
  output: string
  /** Whether the middle of a long command or output was left out. */
  truncated: boolean
  error: string | null
  plots: Image[]
  /** How many more plots the command drew. They are too old to be kept, or R has been too busy to make their images. */
  missing_plots: number
}

export interface Transcript<Image = Plot> {
  /** Oldest first. */
  entries: TranscriptEntry<Image>[]
  /** Pass this as `since` to get what is new, together with any entry that was still running. */
  cursor: number
  /** The prompt that running code is waiting at, such as the debugger's. */
  prompt: string | null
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
