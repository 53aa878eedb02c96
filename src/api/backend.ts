import type { Details, ObjectSummary, Plot, PlotOptions } from '../protocol/results.js'
import type { RObject } from '../session/data/r-object.js'
import type { Work } from '../session/work.js'
import type { RequestListener } from '../session/worker.js'

export interface BackendOptions extends Pick<RequestListener, 'onPrompt'> {
  onText?: RequestListener['onText']
  onPlot?(plot: Plot): Promise<unknown> | void
  plot?: PlotOptions
  visible?: boolean
  keepRedraws?: boolean
}

export interface Running {
  readonly result: Promise<{ details: Details; object: RObject; objects?: ObjectSummary[] }>
  /** Drops the work if it is queued, and interrupts it if not. `result` then rejects within a bound. */
  cancel(): void
}

/** The way to a session's R: a worker of its own, or a socket. */
export interface Backend {
  readonly pid: number | undefined
  run(work: Work, options: BackendOptions): Running
  interrupt(): Promise<boolean>
  restart(): Promise<void>
  close(): Promise<void>
}
