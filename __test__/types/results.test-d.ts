import type { Changes, EvalResult, ObjectSummary, Output, Plot, Prompt, SessionEntry, TextOutput, Widget } from 'arf'

import { type } from './exact.js'

type<EvalResult>().is<{
  stdout: string
  stderr: string
  value: string | null
  warnings: string[]
  plots: Plot[]
  outputs: Output[]
  durationMs: number
  truncated: boolean
  changes?: Changes
  inBrowser?: true
}>()
type<TextOutput>().is<{ type: 'stdout' | 'stderr' | 'value'; text: string }>()
type<Output>().is<TextOutput | Widget | { type: 'plot'; plot: Plot }>()
type<Plot>().is<{
  format: 'png' | 'svg' | 'jpeg'
  width: number
  height: number
  page: number | null
  path: string
  data: Buffer
}>()
type<Prompt>().is<{ text: string; isCode: boolean }>()
type<ObjectSummary>().is<{ name: string; class: string[]; shape: number[]; columns?: string[]; value?: string }>()
type<SessionEntry>().is<{
  pid: number
  r_version: string | null
  r_home: string | null
  socket_path: string
  cwd: string
  started_at: string
  session_type: 'headless' | 'interactive'
  log_file: string | null
  history_session_id: bigint | null
}>()
