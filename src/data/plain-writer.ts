// Writing a serialized object as the JSON of its plain value. As JavaScript objects, a list of a million small vectors would take
// forty times its serialized size, so a large list is converted an item at a time. R writes a list's names and class after its
// items, so that takes two passes.
import { HeapBudget } from './capacity.js'
import { flags, types } from './format.js'
import type { RObject } from './r-object.js'
import type { Reading } from './reader.js'
import { Unserializer } from './unserialize.js'
import { uniqueNames } from './values/columns.js'
import { fromR } from './values/from-r.js'
import { plainRows, toPlain } from './values/plain.js'

/** A list is large if it holds this many vectors, at any depth. */
const MANY_VECTORS = 1000
const PIECE_CHARACTERS = 64 * 1024

/** Describes a large list with no attribute but its names. `inner` has the outlines of its items that are such lists too. */
interface Outline {
  names: string[] | undefined
  inner: Map<number, Outline>
}

export function writePlain(pieces: Uint8Array[]): Uint8Array[] {
  const outliner = new Outliner().read(pieces)
  return new PlainWriter(outliner.outline).read(pieces).pieces
}

/** Walks a serialized object, and builds only the parts that a subclass asks for. Each part must fit in memory by itself. */
abstract class Walker extends Unserializer {
  #isBuilding = false

  read(pieces: Uint8Array[]): this {
    for (const { buffer, byteOffset, length } of pieces) this.push(Buffer.from(buffer, byteOffset, length))
    this.end()
    return this
  }

  protected abstract walkAll(head: number): Reading<void>

  protected override *object(head: number): Reading<RObject> {
    if (this.#isBuilding) return yield* super.object(head)
    yield* this.walkAll(head)
    return null
  }

  protected *build(head: number): Reading<RObject> {
    this.#isBuilding = true
    this.heap = new HeapBudget()
    const object = yield* super.object(head)
    this.#isBuilding = false
    return object
  }

  /** Calls `walkItem` for each item of a list, and returns the list's attributes. */
  protected *walkList(head: number, walkItem: (head: number, index: number) => Reading<void>) {
    this.enter(head)
    const length: number = yield* this.length()
    for (let index = 0; index < length; index++) yield* walkItem(yield* this.integer(), index)
    const attributes = new Map<string, RObject>()
    for (let attribute; head & flags.attributes && (attribute = yield* this.attribute());)
      attributes.set(attribute[0], yield* this.build(attribute[1]))
    this.leave()
    return attributes
  }
}

class Outliner extends Walker {
  outline: Outline | undefined
  #vectors = 0

  protected *walkAll(head: number): Reading<void> {
    this.outline = yield* this.#outlineOf(head)
  }

  *#outlineOf(head: number): Reading<Outline | undefined> {
    const first = this.#vectors++
    if ((head & 0xff) !== types.list) return void (yield* this.build(head))
    const inner = new Map<number, Outline>()
    const attributes = yield* this.walkList(head, (item, index) => this.#noteItem(item, index, inner))
    const names = attributes.get('names')
    if (this.#vectors - first < MANY_VECTORS || attributes.size > (names ? 1 : 0)) return undefined
    return { names: names?.type === 'character' ? uniqueNames(names.values) : undefined, inner }
  }

  *#noteItem(head: number, index: number, inner: Outline['inner']): Reading<void> {
    const outline = yield* this.#outlineOf(head)
    if (outline) inner.set(index, outline)
  }
}

class PlainWriter extends Walker {
  readonly pieces: Uint8Array[] = []
  readonly #outline: Outline | undefined
  #text = ''

  constructor(outline: Outline | undefined) {
    super()
    this.#outline = outline
  }

  protected *walkAll(head: number): Reading<void> {
    yield* this.#write('', head, this.#outline)
    this.pieces.push(Buffer.from(this.#text))
  }

  *#write(before: string, head: number, outline: Outline | undefined): Reading<void> {
    if (!outline) return this.#writeWhole(before, fromR(yield* this.build(head)))
    const { names, inner } = outline
    this.#add(before + (names ? '{' : '['))
    yield* this.walkList(head, (item, index) =>
      this.#write((index > 0 ? ',' : '') + (names ? `${JSON.stringify(names[index])}:` : ''), item, inner.get(index)),
    )
    this.#add(names ? '}' : ']')
  }

  #writeWhole(before: string, value: unknown): void {
    const [length, read] = plainRows(value) ?? [0]
    if (!read) return this.#add(before + JSON.stringify(toPlain(value, true)))
    this.#add(`${before}[`)
    for (let row = 0; row < length; row++) this.#add((row > 0 ? ',' : '') + JSON.stringify(read(row)))
    this.#add(']')
  }

  #add(text: string): void {
    if ((this.#text += text).length < PIECE_CHARACTERS) return
    this.pieces.push(Buffer.from(this.#text))
    this.#text = ''
  }
}
