import type { Tree } from './tree.js'

/** What a piece of code needs in order to run silently. */
export type Needs =
  /** The code may run if all of these names are on the allowlist. */
  | { type: 'functions'; names: Set<string> }
  /** No allowlist permits this construct. */
  | { type: 'forbidden'; construct: string }
  /** tree-sitter is lenient, and this is something that R's parser may reject or read differently. */
  | { type: 'unclear'; construct: string }

const FREE = new Set([
  'comment', 'identifier', 'dots', 'dot_dot_i',
  'float', 'integer', 'complex', 'string', 'true', 'false', 'null', 'inf', 'nan', 'na',
  'parenthesized_expression', 'arguments', 'argument', 'comma',
]) // prettier-ignore

const FORBIDDEN_KINDS: Record<string, string> = {
  braced_expression: 'a `{` block',
  function_definition: 'a function definition',
  if_statement: '`if`',
  for_statement: '`for`',
  while_statement: '`while`',
  repeat_statement: '`repeat`',
  break: '`break`',
  next: '`next`',
}

const LITERALS_WITH_PARTS = new Set(['string', 'integer', 'complex'])
const ASSIGNMENTS = new Set(['<-', '<<-', '->', '->>', '=', ':='])
const SUBSCRIPTS: Record<string, string> = { subset: '[', subset2: '[[' }
const OPERATORS = new Set(['unary_operator', 'binary_operator', 'extract_operator'])

export function inspect(tree: Tree): Needs {
  const objection = inspectLayout(tree) ?? inspectStatements(tree)
  if (objection) return objection

  const names = new Set<string>()
  for (let node = 1; node < tree.size; node++) {
    const kind = tree.kind(node)
    const need = FREE.has(kind) || kind.startsWith("'") ? undefined : inspectNode(tree, node, kind)
    if (typeof need === 'object') return need
    if (need !== undefined) names.add(need)
    // Skip the parts of a string, which are only text, and a call's function name, which has just been checked.
    if (kind === 'string') node = tree.after(node) - 1
    else if (kind === 'call') node = tree.after(node + 1) - 1
  }
  return { type: 'functions', names }
}

/** Returns the name that the node calls, or the objection to it. */
function inspectNode(tree: Tree, node: number, kind: string): string | Needs {
  if (kind === 'call') return inspectCallee(tree, node + 1)
  if (kind === 'namespace_operator')
    return inspectNamespace(tree, node) ?? forbidden(`\`${brief(tree, node)}\` without a call`)
  if (!OPERATORS.has(kind)) return SUBSCRIPTS[kind] ?? forbidden(FORBIDDEN_KINDS[kind] ?? `\`${brief(tree, node)}\``)

  const operator = operatorOf(tree, node)
  if (tree.child(node, 'rhs') === undefined) return unclear(`\`${operator}\` without a name after it`)
  if (ASSIGNMENTS.has(operator)) return forbidden(`assignment with \`${operator}\``)
  return operator === '|>' ? forbidden('the pipe `|>`') : operator
}

function inspectCallee(tree: Tree, callee: number): string | Needs {
  const isName = (node?: number): node is number =>
    node !== undefined && tree.kind(node) === 'identifier' && !tree.text(node).startsWith('`')
  if (isName(callee)) return tree.text(callee)

  if (tree.kind(callee) === 'namespace_operator') {
    const [owner, name] = [tree.child(callee, 'lhs'), tree.child(callee, 'rhs')]
    const objection = inspectNamespace(tree, callee)
    if (objection) return objection
    if (isName(owner) && isName(name)) return `${tree.text(owner)}::${tree.text(name)}`
  }
  return forbidden(`a call of the quoted or computed function \`${brief(tree, callee)}\``)
}

function inspectNamespace(tree: Tree, node: number): Needs | undefined {
  const operator = operatorOf(tree, node)
  if (tree.child(node, 'rhs') === undefined) return unclear(`\`${operator}\` without a name after it`)
  return operator === '::' ? undefined : forbidden(`\`${operator}\``)
}

/**
 * R and tree-sitter disagree on which characters are whitespace, so only those that both accept may lie between tokens.
 */
function inspectLayout(tree: Tree): Needs | undefined {
  let checked = 0
  for (let node = 1; node <= tree.size; node++) {
    const atEnd = node === tree.size
    if (!atEnd && tree.after(node) !== node + 1 && !LITERALS_WITH_PARTS.has(tree.kind(node))) continue
    const odd = /[^ \t\n\f;]/.exec(tree.code.slice(checked, atEnd ? undefined : tree.start(node)))?.[0]
    if (odd) return unclear(`the character U+${odd.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}`)
    if (atEnd) break
    checked = tree.end(node)
    node = tree.after(node) - 1
  }
  return undefined
}

function inspectStatements(tree: Tree): Needs | undefined {
  let previous: number | undefined
  for (let node = 1; node < tree.size; node = tree.after(node)) {
    const kind = tree.kind(node)
    if (kind === 'comment') continue
    if (kind === 'dots' || kind === 'dot_dot_i') return forbidden(`\`${tree.text(node)}\` as a statement`)
    // Where tree-sitter sees two statements run together, R may see one, and read the rest differently.
    if (previous !== undefined && !/[\n;]/.test(tree.code.slice(tree.end(previous), tree.start(node)))) {
      return unclear(`\`${brief(tree, node)}\` right after another expression`)
    }
    previous = node
  }
  return previous === undefined ? forbidden('empty code') : undefined
}

function operatorOf(tree: Tree, node: number): string {
  const operator = tree.child(node, 'operator')
  return operator === undefined ? '' : tree.text(operator)
}

function brief(tree: Tree, node: number): string {
  const text = tree.text(node)
  return text.length > 40 ? `${text.slice(0, 40).toWellFormed()}...` : text
}

function forbidden(construct: string): Needs {
  return { type: 'forbidden', construct }
}

function unclear(construct: string): Needs {
  return { type: 'unclear', construct }
}
