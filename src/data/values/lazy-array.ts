const inspect = Symbol.for('nodejs.util.inspect.custom')

/**
 * Returns a new array in constant time, and makes each item when it is first read.
 *
 * A view such as `rows` is a getter, so `d.rows[i]` in a loop runs it for every row. Building the whole array each time
 * would be quadratic. A cached array would go stale, since nothing can notice a write to a typed array, and would let one
 * caller's `sort()` reorder the rows for the next.
 */
export function lazyArray<Item>(length: number, makeItem: (index: number) => Item): Item[] {
  const handler = new LazyItems(length, makeItem)
  return new Proxy(new Proxy<Item[]>(handler.items, withoutFirstNull), handler)
}

/** Node 20's `console.log` prints "<Revoked Proxy>" if the first item of a proxy's target is null, as an NA is. */
const withoutFirstNull = {
  get: (items: unknown[], key: string | symbol): unknown =>
    key === '0' && !Object.isSealed(items) ? (items[0] ?? undefined) : Reflect.get(items, key),
}

/** Reads are answered item by item. Any other operation first makes all of the items, and then acts on a real array. */
class LazyItems<Item> implements ProxyHandler<Item[]> {
  /** `console.log` looks straight at a proxy's target, so the target has to say how to complete it. */
  readonly items: Item[] & { [inspect]?: () => Item[] } = []
  readonly #length: number
  readonly #makeItem: (index: number) => Item
  #isComplete = false

  constructor(length: number, makeItem: (index: number) => Item) {
    this.#length = length
    this.#makeItem = makeItem
    this.items[inspect] = () => this.#complete().slice()
  }

  get(_: Item[], key: string | symbol): unknown {
    if (key === 'length' && !this.#isComplete) return this.#length
    // `assert.deepEqual` asks for this first, and prints the target if the lengths differ.
    if (key === Symbol.toStringTag) this.#complete()
    const index = this.#lazyIndex(key)
    return index === undefined ? Reflect.get(this.items, key) : this.#item(index)
  }

  has(_: Item[], key: string | symbol): boolean {
    return this.#lazyIndex(key) !== undefined || key in this.items
  }

  set(_: Item[], key: string | symbol, value: unknown): boolean {
    return Reflect.set(this.#complete(), key, value)
  }

  defineProperty(_: Item[], key: string | symbol, descriptor: PropertyDescriptor): boolean {
    return Reflect.defineProperty(this.#complete(), key, descriptor)
  }

  deleteProperty(_: Item[], key: string | symbol): boolean {
    return Reflect.deleteProperty(this.#complete(), key)
  }

  getOwnPropertyDescriptor(_: Item[], key: string | symbol): PropertyDescriptor | undefined {
    return Reflect.getOwnPropertyDescriptor(this.#complete(), key)
  }

  ownKeys(): (string | symbol)[] {
    return Reflect.ownKeys(this.#complete())
  }

  preventExtensions(): boolean {
    return Reflect.preventExtensions(this.#complete())
  }

  /** The index that a key names, if its item may still have to be made. */
  #lazyIndex(key: string | symbol): number | undefined {
    if (this.#isComplete || typeof key === 'symbol') return undefined
    const index = Number(key) >>> 0
    return index < this.#length && String(index) === key ? index : undefined
  }

  #item(index: number): Item {
    if (!(index in this.items)) this.items[index] = this.#makeItem(index)
    return this.items[index] as Item
  }

  #complete(): Item[] {
    if (this.#isComplete) return this.items
    for (let index = 0; index < this.#length; index++) this.#item(index)
    Object.defineProperty(this.items, inspect, { enumerable: false })
    this.#isComplete = true
    return this.items
  }
}
