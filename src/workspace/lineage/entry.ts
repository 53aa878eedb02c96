// The entries of a lineage. They are plain data, and are never changed once they are made.
import type { RObject } from '../../data/r-object.js'
import { Serialized, serialize, type Piece } from '../../data/serialize.js'
import { limits } from '../../protocol/limits.js'
import type { ChosenSeed } from '../../worker/messages.js'

/** What a client asked for. `data` is a serialized R object, and is missing if it was too large to keep. */
export type Action =
  | { kind: 'code'; code: string }
  | { kind: 'set'; name: string; data?: Uint8Array }
  /** `data` is the list of arguments. Those at the places `refs`, from 0, are names of variables, and those at `formulas` are formulas as text. */
  | { kind: 'call'; name: string; refs: number[]; formulas?: number[]; data?: Uint8Array }

export interface Run {
  /** When it began, in milliseconds since 1970, and in which working folder. */
  at: number
  folder: string
  /** Where it stopped short: the index of the top-level statement, and whether that failed, was interrupted or never began. */
  stop?: { statement: number; reason: 'failed' | 'interrupted' | 'skipped' }
  seeds?: ChosenSeed[]
  /** The files that it made, if the request asked what it changed. A path in the project is relative to that. */
  made?: string[]
  /** Someone answered a prompt meanwhile. The answer may be a secret, so it is not kept. */
  wasAnswered?: true
}

export type Entry =
  | (Action & Run)
  /** A fork was given a random stream of its own. */
  | { kind: 'seed'; seed: number }
  /**
   * These variables were copied in from another workspace, or removed if that had none of the name. The other workspace had
   * this one's entries, apart from the last `back`, and then its own `entries`.
   */
  | { kind: 'copy'; names: string[]; back: number; entries: Entry[] }
  /** What came before is not known. The workspace began from an image, or its oldest entries were dropped. */
  | { kind: 'unknown'; reason: 'image' | 'dropped' }

/** Every entry weighs at least this, so that the one limit bounds their number too. */
const ENTRY_BYTES = Math.floor(limits.lineageBytes / limits.lineageEntries)

/** How much of a lineage's limit the entry takes. */
export function weigh(entry: Entry): number {
  if (entry.kind === 'copy') return entry.entries.reduce((bytes, inner) => bytes + weigh(inner), ENTRY_BYTES)
  if (entry.kind === 'seed' || entry.kind === 'unknown') return ENTRY_BYTES
  const paths = (entry.made ?? []).reduce((bytes, path) => bytes + path.length, 0)
  return ENTRY_BYTES + paths + (entry.kind === 'code' ? entry.code.length : (entry.data?.length ?? 0))
}

/** A copy of the data, if that is small enough to keep. `sent` is the message that took it to R, whose size is known already. */
export function keepData(data: RObject | Serialized, sent: Piece[] = []): Uint8Array | undefined {
  if (sent.reduce((bytes, piece) => bytes + piece.length, 0) > limits.lineageValueBytes) return undefined
  return Buffer.concat(data instanceof Serialized ? data.pieces : serialize(data))
}
