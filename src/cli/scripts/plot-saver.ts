import { mkdir, writeFile } from 'node:fs/promises'
import { join } from 'node:path'

import { ArfError } from '../../protocol/errors.js'
import type { WirePlot } from '../../protocol/results.js'

/** A page that comes again, since the script has added to it, keeps its file. */
export async function plotSaver(folder: string, name: string): Promise<(plot: WirePlot) => Promise<void>> {
  const numbers = new Map<number | null, number>()
  const fail = ({ message }: Error) =>
    Promise.reject(new ArfError('OUTPUT_ERROR', `cannot save plots in ${folder}: ${message}`))
  await mkdir(folder, { recursive: true }).catch(fail)
  return ({ page, format, data }) => {
    if (!numbers.has(page)) numbers.set(page, numbers.size + 1)
    const file = `${name}-${String(numbers.get(page)).padStart(3, '0')}.${format}`
    return writeFile(join(folder, file), data, 'base64').catch(fail)
  }
}
