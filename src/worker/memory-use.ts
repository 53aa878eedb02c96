// How much memory a process uses, as Linux reports it. A process that has ended uses none.
import { readFile } from 'node:fs/promises'

import { ignoring } from '../debug.js'

/** The process's memory apart from mapped files. A page that it shares with a fork counts in full. */
export function residentBytes(pid: number): Promise<number> {
  return readBytes(`/proc/${pid}/status`, 'RssAnon')
}

/** The same, with each shared page divided among the processes that have it. This is slow, since the kernel visits every page. */
export function proportionalBytes(pid: number): Promise<number> {
  return readBytes(`/proc/${pid}/smaps_rollup`, 'Pss_Anon')
}

async function readBytes(path: string, field: string): Promise<number> {
  const text = await readFile(path, 'latin1').catch(ignoring('reading the memory of a process'))
  return 1024 * Number(new RegExp(`^${field}:\\s+(\\d+) kB`, 'm').exec(text ?? '')?.[1] ?? 0)
}
