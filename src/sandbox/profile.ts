// Finds the paths that an R profile loads code from, without running it.
import { dirname } from 'node:path'

import { Tree } from '../policy/tree.js'

/** The functions that run a file, or that make R load code from a path later. */
const LOADERS = new Set(['source', 'sys.source', 'parse', 'load', 'readRenviron', 'dyn.load', '.libPaths'])
const LISTERS = new Set(['list.files', 'dir', 'dir_ls'])
/** The functions that put a path together, each with what it puts between the parts. */
const JOINERS = new Map([...['file.path', 'here', 'path'].map((name) => [name, '/'] as const), ['paste0', '']])
/** The functions that give one of their arguments, or much the same path. */
const PASSERS = new Set('c rev sort unique ifelse switch normalizePath path.expand Sys.glob sprintf glue'.split(' '))
/** The functions that give the project's folder. */
const ROOT_FINDER = /^(getwd|here|proj_get|getActiveProject|find_\w*root\w*)$/
const FOLDER_VARIABLES = new Map(Object.entries({ HOME: '~', PWD: '.' }))
/** Stands for a part of a path that only running the code would give. It is also what `Sys.glob()` uses. */
const UNKNOWN = '*'
/** A slot in a template of `sprintf()` or `glue()`. */
const SLOT = /%s|\{[^}]*\}/g
/** These keep the work small, whatever the code. */
const MOST = { choices: 200, depth: 100, characters: 4096 }

/** Returns files and folders, as they are written. A path that is known only in part gives the folder that it is in. */
export function findLoadedPaths(code: string): string[] {
  const tree = Tree.parse(code)
  if (typeof tree === 'string') return []
  const reader = new PathReader(tree)
  const paths = reader.loadedNodes().flatMap((node) => reader.valuesOf(node))
  return [...new Set(paths.map(knownPart))].filter((path) => path !== '.' && path !== '')
}

function knownPart(path: string): string {
  return path.includes(UNKNOWN) ? dirname(path.slice(0, path.indexOf(UNKNOWN) + 1)) : path
}

function join(starts: string[], separator: string, ends: string[]): string[] {
  const paths = starts.flatMap((start) => ends.map((end) => start + separator + end))
  return paths.filter(({ length }) => length <= MOST.characters).slice(0, MOST.choices)
}

/** Works out the texts that an expression can give. It ignores the order of the code, so a variable has all of its values. */
class PathReader {
  readonly #tree: Tree
  /** The expressions that are given to each variable. */
  readonly #assigned = new Map<string, number[]>()
  /** The left side of each pipe, by the call on its right. */
  readonly #piped = new Map<number, number>()
  readonly #values = new Map<number, string[]>()

  constructor(tree: Tree) {
    this.#tree = tree
    for (let node = 1; node < tree.size; node++) {
      const [left, right] = [tree.child(node, 'lhs'), tree.child(node, 'rhs')]
      const operator = this.#textOf(node, 'operator')
      if (['<-', '<<-', '='].includes(operator)) this.#assign(this.#textOf(node, 'lhs'), right)
      else if (operator === '->') this.#assign(this.#textOf(node, 'rhs'), left)
      else if (['|>', '%>%'].includes(operator) && left && right) this.#piped.set(right, left)
      else this.#assign(this.#textOf(node, 'variable'), tree.child(node, 'sequence'))
    }
  }

  /** The arguments of each call to a loader, and of each call that is handed one, such as `lapply(files, source)`. */
  loadedNodes(): number[] {
    const tree = this.#tree
    const calls = Array.from({ length: tree.size }, (_, node) => node).filter((node) => tree.kind(node) === 'call')
    const isLoader = (node: number) => LOADERS.has(this.#nameOf(node))
    return calls.flatMap((call) => {
      const given = this.#argumentsOf(call)
      return [call + 1, ...given].some(isLoader) ? given : []
    })
  }

  valuesOf(node: number, depth = 0): string[] {
    const known = this.#values.get(node)
    if (known || depth > MOST.depth) return known ?? [UNKNOWN]
    // A variable can be defined by itself, as in `path <- normalizePath(path)`.
    this.#values.set(node, [UNKNOWN])
    const values = this.#evaluate(node, (part) => this.valuesOf(part, depth + 1))
    const distinct = [...new Set(values)].slice(0, MOST.choices)
    this.#values.set(node, distinct)
    return distinct
  }

  #evaluate(node: number, valuesOf: (node: number) => string[]): string[] {
    const tree = this.#tree
    const kind = tree.kind(node)
    if (kind === 'string') return [this.#textOf(node, 'content').replace(SLOT, UNKNOWN)]
    if (kind === 'identifier') return this.#assigned.get(tree.text(node))?.flatMap(valuesOf) ?? [UNKNOWN]
    if (kind !== 'call') {
      const parts = ['function', 'body', 'consequence', 'alternative', 'rhs'].flatMap(
        (at) => tree.child(node, at) ?? [],
      )
      return parts.length > 0 ? parts.flatMap(valuesOf) : [UNKNOWN]
    }

    const name = this.#nameOf(node + 1)
    const given = this.#argumentsOf(node).map(valuesOf)
    if (LISTERS.has(name)) return (given[0] ?? ['.']).map((folder) => `${folder}/${UNKNOWN}`)
    const separator = JOINERS.get(name)
    if (separator !== undefined && given.length > 0)
      return given.reduce((starts, ends) => join(starts, separator, ends))
    if (ROOT_FINDER.test(name)) return ['.']
    if (name === 'Sys.getenv') {
      const [variables = [], fallbacks = []] = given
      return [...variables.map((variable) => FOLDER_VARIABLES.get(variable) ?? UNKNOWN), ...fallbacks]
    }
    return PASSERS.has(name) && given.length > 0 ? given.flat() : [UNKNOWN]
  }

  /** Leaves out the named arguments that can be no path, such as `encoding`. */
  #argumentsOf(call: number): number[] {
    const tree = this.#tree
    const list = tree.after(call + 1)
    const given = [this.#piped.get(call)]
    for (let node = list + 1; node < tree.after(list); node = tree.after(node)) {
      if (/^(|file|path|new|unset|[xX]|FUN|\.[xf])$/.test(this.#textOf(node, 'name')))
        given.push(tree.child(node, 'value'))
    }
    return given.filter((node) => node !== undefined)
  }

  #assign(name: string, value: number | undefined): void {
    if (value !== undefined) this.#assigned.set(name, [...(this.#assigned.get(name) ?? []), value])
  }

  /** A function's name, without its package. */
  #nameOf(node: number): string {
    const kind = this.#tree.kind(node)
    if (kind === 'namespace_operator') return this.#textOf(node, 'rhs')
    return kind === 'identifier' ? this.#tree.text(node) : ''
  }

  #textOf(node: number, field: string): string {
    const child = this.#tree.child(node, field)
    return child === undefined ? '' : this.#tree.text(child)
  }
}
