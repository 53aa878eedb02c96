// A lineage as it is kept on disk: plain JSON, and the blobs of data that the JSON refers to by their index.
import type { ZodType } from 'zod'

import { maskWithoutBlocking } from '../../secrets/background.js'
import type { Entry } from './entry.js'
import { Lineage } from './lineage.js'

const VERSION = 1

export interface StoredLineage {
  json: { version: number; entries: object[] }
  /** An entry's blob is the same object each time that it is stored, so a store can tell which it has written already. */
  blobs: Uint8Array[]
}

/** A lineage is stored again after every few steps, and most of its code has been masked by then. */
const maskedCode = new WeakMap<Entry, Promise<string>>()

/** Secrets in the code are masked, as they are in history. */
export async function storeLineage(lineage: Lineage): Promise<StoredLineage> {
  const blobs: Uint8Array[] = []
  const store = async (entry: Entry): Promise<object> => {
    if (entry.kind === 'copy') return { ...entry, entries: await Promise.all(entry.entries.map(store)) }
    if ('data' in entry && entry.data) return { ...entry, data: blobs.push(entry.data) - 1 }
    if (entry.kind !== 'code') return entry
    if (!maskedCode.has(entry)) maskedCode.set(entry, maskWithoutBlocking(entry.code))
    return { ...entry, code: await maskedCode.get(entry) }
  }
  return { json: { version: VERSION, entries: await Promise.all(lineage.entries.map(store)) }, blobs }
}

/** Throws if the JSON is not a lineage that this version can read. An entry whose blob is missing has no data. */
export async function loadLineage(json: unknown, blobs: (Uint8Array | undefined)[]): Promise<Lineage> {
  const { schemas: z } = await import('../../protocol/schemas.js')
  const count = z.int().min(0)
  const data = count.transform((index) => blobs[index]).optional()
  const run = {
    at: z.number(),
    folder: z.string(),
    stop: z.object({ statement: count, reason: z.enum(['failed', 'interrupted', 'skipped']) }).optional(),
    seeds: z.array(z.object({ statement: count, seed: count })).optional(),
    made: z.array(z.string()).optional(),
    wasAnswered: z.literal(true).optional(),
  }
  const entry: ZodType<Entry> = z.discriminatedUnion('kind', [
    z.object({ kind: z.literal('code'), code: z.string(), ...run }),
    z.object({ kind: z.literal('set'), name: z.string(), data, ...run }),
    z.object({
      kind: z.literal('call'),
      name: z.string(),
      refs: z.array(count),
      formulas: z.array(count).optional(),
      data,
      ...run,
    }),
    z.object({ kind: z.literal('seed'), seed: count }),
    z.object({
      kind: z.literal('copy'),
      names: z.array(z.string()),
      back: count,
      entries: z.array(z.lazy(() => entry)),
    }),
    z.object({ kind: z.literal('unknown'), reason: z.enum(['image', 'dropped']) }),
  ])
  const parsed = z.object({ version: z.literal(VERSION), entries: z.array(entry) }).safeParse(json)
  if (!parsed.success) throw new Error(`its record of steps is damaged, or is not of version ${VERSION}`)
  return Lineage.of(parsed.data.entries)
}
