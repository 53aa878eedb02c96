import { ArfError, withData } from './errors.js'
import type { Condition, Details, EffectFields, Output, Plot, WireDetails, WirePlot } from './results.js'

// On the wire a plot's bytes are base64, and `outputs` refers to a plot by its index so as not to repeat them.

type Outputs = Pick<Details, 'plots' | 'outputs'>
type WireOutputs = Pick<WireDetails, 'plots' | 'outputs'>

export function toWireDetails(details: Details): WireDetails {
  return { ...details, ...toWireOutputs(details) }
}

export function fromWireDetails(wire: Partial<WireDetails>): Details {
  const {
    stdout = '',
    stderr = '',
    value = null,
    error = null,
    warnings = [],
    duration_ms = 0,
    truncated = false,
  } = wire
  // The original arf knows nothing of details, and its errors must not pass for success.
  const condition = typeof error === 'string' ? { ...bareCondition(error), ...wire.condition } : null
  return {
    stdout,
    stderr,
    value,
    error,
    condition,
    warnings,
    ...effectFieldsOf(wire),
    ...fromWireOutputs(wire),
    duration_ms,
    truncated,
    ...(wire.changes && { changes: wire.changes }),
    ...(wire.in_browser && { in_browser: true }),
  }
}

/** Only a failure has these fields. */
export function effectFieldsOf({ workspace, rolled_back, undone, lost, started_at }: Partial<EffectFields>) {
  return workspace && { workspace, rolled_back, undone, lost, started_at }
}

function bareCondition(message: string): Condition {
  const calls = { call: null, traceback: [], own_calls: [], hidden_calls: 0 }
  return { message, classes: [], ...calls, line: null, last_line: null, unrun_line: null }
}

/** A request that was cut short has its plots so far in its error's data. */
export function withWirePlots(error: unknown): unknown {
  if (!(error instanceof ArfError) || !error.data?.plots) return error
  return withData(error, toWireOutputs(error.data as Outputs))
}

export function withPlotsFromWire(error: unknown): unknown {
  if (!(error instanceof ArfError) || !error.data?.plots) return error
  return withData(error, fromWireOutputs(error.data))
}

export function toWirePlot(plot: Plot): WirePlot {
  return { ...plot, data: plot.data.toString('base64') }
}

export function fromWirePlot(plot: WirePlot): Plot {
  return { ...plot, data: Buffer.from(plot.data, 'base64') }
}

function toWireOutputs({ plots, outputs }: Outputs): WireOutputs {
  const indexes = new Map(plots.map((plot, index) => [plot, index]))
  return {
    plots: plots.map(toWirePlot),
    outputs: outputs.map((output) =>
      output.type === 'plot' ? { type: 'plot', index: indexes.get(output.plot) ?? 0 } : output,
    ),
  }
}

function fromWireOutputs(wire: Partial<WireOutputs>): Outputs {
  const plots = (wire.plots ?? []).map(fromWirePlot)
  const outputs = (wire.outputs ?? []).map((output): Output =>
    output.type === 'plot' ? { type: 'plot', plot: plots[output.index] as Plot } : output,
  )
  return { plots, outputs }
}
