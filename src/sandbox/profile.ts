// Finds the paths that an R profile loads code from, without running it.
import { dirname } from 'node:path'

import { Tree } from '../policy/tree.js'

/** The functions that run a file, or that make R load code from a path later. */
const LOADERS = new Set(
  [
    ['source', 'sys.source', 'parse', 'dget', 'load', 'readRenviron', 'dyn.load', '.libPaths'],
    ['sourceDirectory', 'tar_source', 'sourceCpp', 'source_python'],
  ].flat(),
)
const LISTERS = new Set(['list.files', 'dir', 'dir_ls'])
/** The functions that put a path together, each with what it puts between the parts. */
const JOINERS = new Map([
  ...['file.path', 'here', 'path', 'find_root_file'].map((name) => [name, '/'] as const),
  ['paste0', ''],
])
/** The functions that give one of their arguments, or much the same path. */
const PASSERS = new Set('c rev sort unique ifelse switch normalizePath path.expand Sys.glob sprintf glue'.split(' '))
/** A script's path or a folder's listing may be passed on by any function, in any argument. Other text can mean anything. */
const SCRIPT_OR_LISTING = /\.[Rr]$|\/\*$/
/** The names that a formula has for its argument, as in `walk(files, ~ source(.x))`. */
const FORMULA_PARAMETERS = ['.x', '.']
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
  const paths = new PathReader(tree).loadedPaths()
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
  /** The arguments that are passed to parameters of each name. `scope` is the function that has the parameter. */
  readonly #passed = new Map<string, { scope: number; value: number }[]>()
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
    for (const call of this.#calls()) this.#passArguments(call)
  }

  /** The arguments of each call to a loader, and of each call that is handed one, such as `lapply(files, source)`. */
  loadedPaths(): string[] {
    const valuesOf = (node: number) => this.#valuesOf(node)
    const isLoader = (node: number) => LOADERS.has(this.#nameOf(node))
    return this.#calls().flatMap((call) => {
      const given = this.#argumentsOf(call)
      if (![call + 1, ...given].some(isLoader)) return []
      return [...given.flatMap(valuesOf), ...this.#scriptsGivenTo(call, valuesOf)]
    })
  }

  #valuesOf(node: number, depth = 0): string[] {
    const known = this.#values.get(node)
    if (known || depth > MOST.depth) return known ?? [UNKNOWN]
    // A variable can be defined by itself, as in `path <- normalizePath(path)`.
    this.#values.set(node, [UNKNOWN])
    const values = this.#evaluate(node, (part) => this.#valuesOf(part, depth + 1))
    const distinct = [...new Set(values)].slice(0, MOST.choices)
    this.#values.set(node, distinct)
    return distinct
  }

  #evaluate(node: number, valuesOf: (node: number) => string[]): string[] {
    const tree = this.#tree
    const kind = tree.kind(node)
    if (kind === 'string') return [this.#textOf(node, 'content').replace(SLOT, UNKNOWN)]
    if (kind === 'identifier') {
      const definitions = this.#definitionsOf(node)
      return definitions.length > 0 ? definitions.flatMap(valuesOf) : [UNKNOWN]
    }
    // A part of a list, as in `paths$setup`, may be any of the list's items.
    if (kind === 'extract_operator') return valuesOf(node + 1)
    if (kind !== 'call') {
      const parts = ['function', 'body', 'consequence', 'alternative', 'rhs'].flatMap(
        (at) => tree.child(node, at) ?? [],
      )
      return parts.length > 0 ? parts.flatMap(valuesOf) : [UNKNOWN]
    }

    const name = this.#nameOf(node + 1)
    const given = this.#argumentsOf(node).map(valuesOf)
    if (LISTERS.has(name)) return (given[0] ?? ['.']).map((folder) => `${folder}/${UNKNOWN}`)
    const separator = name === 'paste' ? this.#separatorOf(node, valuesOf) : JOINERS.get(name)
    if (separator !== undefined && given.length > 0)
      return given.reduce((starts, ends) => join(starts, separator, ends))
    if (ROOT_FINDER.test(name)) return ['.']
    if (name === 'Sys.getenv') {
      const [variables = [], fallbacks = []] = given
      return [...variables.map((variable) => FOLDER_VARIABLES.get(variable) ?? UNKNOWN), ...fallbacks]
    }
    const passed = PASSERS.has(name) && given.length > 0 ? given.flat() : [UNKNOWN]
    return [...passed, ...this.#scriptsGivenTo(node, valuesOf)]
  }

  #scriptsGivenTo(call: number, valuesOf: (node: number) => string[]): string[] {
    return this.#everyArgumentOf(call)
      .flatMap(({ value }) => valuesOf(value))
      .filter((path) => SCRIPT_OR_LISTING.test(path))
  }

  #separatorOf(call: number, valuesOf: (node: number) => string[]): string | undefined {
    const separator = this.#everyArgumentOf(call).find(({ name }) => name === 'sep')
    return separator ? valuesOf(separator.value)[0] : ' '
  }

  #calls(): number[] {
    return Array.from({ length: this.#tree.size }, (_, node) => node).filter((node) => this.#tree.kind(node) === 'call')
  }

  /**
   * Gives a call's arguments to the parameters of the profile's own functions. The function is either the one that is
   * called, or one that is handed over to be called with each item, as in `lapply(files, function(file) source(file))`.
   */
  #passArguments(call: number): void {
    const given = this.#everyArgumentOf(call)
    const unnamed = given.filter(({ name }) => name === '')
    for (const scope of this.#definitionsOf(call + 1)) {
      const parameters = this.#parametersOf(scope)
      for (const { name, value } of given) if (parameters.includes(name)) this.#pass(scope, name, value)
      const open = parameters.filter((parameter) => !given.some(({ name }) => name === parameter))
      open.forEach((name, index) => this.#pass(scope, name, unnamed[index]?.value))
    }
    const [items, ...others] = this.#argumentsOf(call)
    for (const scope of others.flatMap((node) => this.#definitionsOf(node))) {
      const isFormula = this.#textOf(scope, 'operator') === '~'
      const names = isFormula ? FORMULA_PARAMETERS : this.#parametersOf(scope).slice(0, 1)
      for (const name of names) this.#pass(scope, name, items)
    }
  }

  #pass(scope: number, name: string, value: number | undefined): void {
    if (value === undefined) return
    if (!this.#passed.has(name)) this.#passed.set(name, [])
    this.#passed.get(name)?.push({ scope, value })
  }

  /** The expressions that a variable may stand for where it is written. Any other node stands for itself. */
  #definitionsOf(node: number): number[] {
    const tree = this.#tree
    if (tree.kind(node) !== 'identifier') return [node]
    const name = tree.text(node)
    const passed = (this.#passed.get(name) ?? []).filter(({ scope }) => scope < node && node < tree.after(scope))
    return [...(this.#assigned.get(name) ?? []), ...passed.map(({ value }) => value)]
  }

  /** A node that is no function has no parameters. */
  #parametersOf(node: number): string[] {
    const list = this.#tree.child(node, 'parameters')
    return list === undefined ? [] : this.#childrenOf(list).flatMap((item) => this.#textOf(item, 'name') || [])
  }

  /** Leaves out the named arguments that can be no path, such as `encoding`. */
  #argumentsOf(call: number): number[] {
    return this.#everyArgumentOf(call)
      .filter(({ name }) => /^(|file|path|new|unset|[xX]|FUN|\.[xf])$/.test(name))
      .map(({ value }) => value)
  }

  #everyArgumentOf(call: number): { name: string; value: number }[] {
    const written = this.#childrenOf(this.#tree.after(call + 1)).map((node) => ({
      name: this.#textOf(node, 'name'),
      value: this.#tree.child(node, 'value'),
    }))
    return [{ name: '', value: this.#piped.get(call) }, ...written].flatMap(({ name, value }) =>
      value === undefined ? [] : [{ name, value }],
    )
  }

  #childrenOf(parent: number): number[] {
    const children = []
    for (let node = parent + 1; node < this.#tree.after(parent); node = this.#tree.after(node)) children.push(node)
    return children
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
