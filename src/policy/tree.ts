import { addon } from '../native/addon.js'
import type { Grammar } from '../native/binding.js'

let grammar: Grammar | undefined

/** A syntax tree. A node is its index, in document order with parents first; node 0 is the program. */
export class Tree {
  readonly code: string
  readonly #nodes: Uint32Array
  readonly #grammar = (grammar ??= addon().grammar())

  /** Returns the tree, or why there is none. */
  static parse(code: string): Tree | 'syntax' | 'tooComplex' {
    const nodes = addon().parseR(code)
    return typeof nodes === 'string' ? nodes : new Tree(code, nodes)
  }

  private constructor(code: string, nodes: Uint32Array) {
    this.code = code
    this.#nodes = nodes
  }

  get size(): number {
    return this.after(0)
  }

  /** A token's kind is its text in single quotes. */
  kind(node: number): string {
    return this.#grammar.kinds[this.#read(node, 0)] ?? 'unknown'
  }

  start(node: number): number {
    return this.#read(node, 2)
  }

  end(node: number): number {
    return this.#read(node, 3)
  }

  /** The first node that is not inside this one. */
  after(node: number): number {
    return this.#read(node, 4)
  }

  text(node: number): string {
    return this.code.slice(this.start(node), this.end(node))
  }

  child(node: number, field: string): number | undefined {
    for (let child = node + 1; child < this.after(node); child = this.after(child)) {
      if (this.#grammar.fields[this.#read(child, 1)] === field) return child
    }
    return undefined
  }

  #read(node: number, slot: number): number {
    return this.#nodes[node * this.#grammar.nodeWidth + slot] ?? 0
  }
}
