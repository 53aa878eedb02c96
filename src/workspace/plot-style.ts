import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { PlotOptions } from '../protocol/results.js'

/** The options with their defaults filled in. It throws if one is out of range. */
export function plotStyle(options: PlotOptions = {}): Required<PlotOptions> {
  const { format = 'png', width = 840, height = 840, resolution = 120 } = options
  if (format !== 'png' && format !== 'svg')
    throw new ArfError('INVALID_PARAMS', `plot.format must be "png" or "svg", not ${JSON.stringify(format)}`)
  for (const [name, value] of Object.entries({ width, height, resolution })) {
    if (!Number.isInteger(value) || value < 1 || value > limits.plotPixels) {
      throw new ArfError(
        'INVALID_PARAMS',
        `plot.${name} must be an integer from 1 to ${limits.plotPixels}, not ${value}`,
      )
    }
  }
  return { format, width, height, resolution, saved: options.saved === true, drafts: options.drafts === true }
}
