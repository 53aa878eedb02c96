import { limits } from '../../protocol/limits.js'
import { type Entry, weigh } from './entry.js'

interface Link {
  entry: Entry
  /** Tells the same entry in two lineages, even once one of them has dropped its data. */
  id: number
  previous: Link | undefined
  /** The weight of this entry and all before it. */
  bytes: number
}

let lastId = 0

/**
 * All that made a workspace what it is, and nothing that was undone. A lineage never changes, and shares its entries with the one
 * that it was made from. So each checkpoint keeps the lineage of its moment at no cost, and going back needs no bookkeeping.
 */
export class Lineage {
  static readonly empty = new Lineage(undefined)
  /** For a workspace that begins from an image, and has no lineage stored with that. */
  static readonly ofImage = Lineage.empty.add({ kind: 'unknown', reason: 'image' })
  readonly #last: Link | undefined

  static of(entries: Entry[]): Lineage {
    return entries.reduce((lineage, entry) => lineage.add(entry), Lineage.empty)
  }

  private constructor(last: Link | undefined) {
    this.#last = last
  }

  /** Oldest first. */
  get entries(): Entry[] {
    return listLinks(this.#last).map(({ entry }) => entry)
  }

  add(entry: Entry): Lineage {
    const last = link(this.#last, entry, ++lastId)
    return new Lineage(last.bytes > limits.lineageBytes ? shorten(listLinks(last)) : last)
  }

  /** Notes that these variables were copied in from a workspace that has the lineage `source`, such as a fork. */
  addCopy(names: string[], source: Lineage): Lineage {
    const [own, others] = [listLinks(this.#last), listLinks(source.#last)]
    const places = new Map(own.map(({ id }, place) => [id, place]))
    const lastShared = others.findLastIndex(({ id }) => places.has(id))
    const back = own.length - 1 - (places.get(others[lastShared]?.id ?? 0) ?? -1)
    return this.add({ kind: 'copy', names, back, entries: others.slice(lastShared + 1).map(({ entry }) => entry) })
  }
}

function link(previous: Link | undefined, entry: Entry, id: number): Link {
  return { entry, id, previous, bytes: (previous?.bytes ?? 0) + weigh(entry) }
}

function listLinks(last: Link | undefined): Link[] {
  const links: Link[] = []
  for (let at = last; at; at = at.previous) links.push(at)
  return links.reverse()
}

/** Goes down to half of the limit, so that this is seldom needed. The oldest data goes first, and then the oldest entries. */
function shorten(links: Link[]): Link | undefined {
  let excess = (links.at(-1)?.bytes ?? 0) - limits.lineageBytes / 2
  const lighter = links.map(({ entry: whole, id }) => {
    const entry = excess > 0 ? withoutData(whole) : whole
    excess -= weigh(whole) - weigh(entry)
    return { entry, id }
  })
  let last = excess > 0 ? link(undefined, { kind: 'unknown', reason: 'dropped' }, ++lastId) : undefined
  for (const { entry, id } of lighter) {
    if (excess > 0) excess -= weigh(entry)
    else last = link(last, entry, id)
  }
  return last
}

function withoutData(entry: Entry): Entry {
  if (entry.kind === 'copy') return { ...entry, entries: entry.entries.map(withoutData) }
  return 'data' in entry ? { ...entry, data: undefined } : entry
}
