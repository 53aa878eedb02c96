import type { Details, EvaluateResult, Output, Plot, WireDetails } from './results.js'

// On the wire a plot's bytes are base64, and `outputs` refers to a plot by its index so as not to repeat them.

export function toWireDetails(details: Details): WireDetails {
  const indexes = new Map(details.plots.map((plot, index) => [plot, index]))
  return {
    ...details,
    plots: details.plots.map((plot) => ({ ...plot, data: plot.data.toString('base64') })),
    outputs: details.outputs.map((output) =>
      output.type === 'plot' ? { type: 'plot', index: indexes.get(output.plot) ?? 0 } : output,
    ),
  }
}

export function fromWireDetails(wire: EvaluateResult & Partial<WireDetails>): Details {
  const { stdout, stderr, value, error, warnings = [], duration_ms = 0, truncated = false } = wire
  const plots = (wire.plots ?? []).map((plot) => ({ ...plot, data: Buffer.from(plot.data, 'base64') }))
  const outputs = (wire.outputs ?? []).map((output): Output =>
    output.type === 'plot' ? { type: 'plot', plot: plots[output.index] as Plot } : output,
  )
  // The original arf knows nothing of details, and its errors must not pass for success.
  const condition =
    wire.condition ?? (typeof error === 'string' ? { message: error, classes: [], call: null, traceback: [] } : null)
  return { stdout, stderr, value, error, condition, warnings, plots, outputs, duration_ms, truncated }
}
