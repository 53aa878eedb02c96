// Secrets in R code: the literals that flow into a suspect name or parameter.
import { type Callee, describeCallee } from './functions.js'
import type { Lexer, TokenKind } from './lexer.js'
import { isSecret, looksGenerated, Suspicion, suspicionOf } from './suspicion.js'
import { endsBeforeSecret, type Found } from './text.js'

/** R refuses code that nests even half this deep. Deeper brackets are treated as operators, so they take no memory. */
const DEEPEST = 100
/** The words that R allows next to another word or a string. */
const JOINING_WORDS = new Set(['else', 'in', 'repeat'])

/** The inside of a pair of brackets, or the top level. It holds one expression at a time. */
class Group {
  readonly callee: Callee
  /** Whether it holds statements, which a newline ends, and not arguments. */
  readonly isBlock: boolean
  /** The callee's parameters that no argument has taken yet. */
  parameters: string[] | undefined
  /** The suspicion that falls on the arguments that have no name. */
  positional: Suspicion
  /** Where the expression's literals begin in the list of pending ones. */
  firstLiteral: number
  /** The suspicion of what the expression is assigned to. It is undefined until there is an assignment. */
  target: Suspicion | undefined
  /** The `target` of the statement before, for an `else` on a new line. */
  lastTarget: Suspicion | undefined
  /**
   * Whether `else` has come since the last assignment. If so, the next assignment is not chained to it as in `a <- b <-
   * x`.
   */
  hasElse = false
  /** Whether an argument has named a user, after which `pass` and `pw` can only mean a password. */
  hasUser = false
  /** Whether the previous argument was a string that ends where a secret begins, as in `paste0("Pwd=", x)`. */
  completesSecret = false
  isFirst = true
  isNamedArgument = false
  /** Whether `->` has come, so that what follows is the target. */
  isRightward = false
  /** Whether the expression so far is piped into the call that follows. */
  isPiped = false
  /** The last word or string, which an assignment or a bracket after it takes as its name. */
  name = ''
  isNameString = false

  constructor(callee: Callee, isBlock: boolean, firstLiteral: number) {
    this.callee = callee
    this.isBlock = isBlock
    this.parameters = callee.parameters
    this.positional = callee.positional ?? Suspicion.none
    this.firstLiteral = firstLiteral
  }

  /** Whether the expression is a part of the group's own value. */
  get isReturned(): boolean {
    const { returns } = this.callee
    if (returns === 'allButFirst') return !this.isFirst
    return this.isNamedArgument ? returns === 'all' : returns !== undefined && this.target === undefined
  }

  beginExpression(): void {
    this.lastTarget = this.target
    this.completesSecret = this.callee.returns === 'unnamed' && this.isNameString && endsBeforeSecret(this.name)
    this.target = undefined
    this.isFirst = this.isNamedArgument = this.isRightward = this.isPiped = this.isNameString = false
    this.name = ''
  }
}

/**
 * Follows a lexer's tokens. A literal is pending until the end of its expression, since only then is its target known:
 * `"x" -> password`. A call such as `paste()` leaves its literals pending for the expression around it.
 */
export class LiteralFinder {
  /** Whether the tokens were in an order that R never allows, as the words of a shell command are. */
  hasSyntaxError = false
  readonly #code: string
  readonly #found: Found
  /** The start and the end of each pending literal. */
  readonly #literals: number[] = []
  readonly #outerGroups: Group[] = []
  #group = new Group({}, true, 0)
  /** What the last token was. `start` is that of a statement, and `closed` is a closing bracket. */
  #last: 'start' | 'operand' | 'closed' | 'member' | 'colon' | 'operator' = 'start'

  constructor(code: string, found: Found) {
    this.#code = code
    this.#found = found
  }

  take(kind: TokenKind, lexer: Lexer): void {
    if (kind === 'operator') this.#takeOperator(lexer.text)
    else if (kind === 'newline') this.#takeNewline()
    else if (kind === 'end') while (this.#close());
    else if (kind !== 'comment') this.#takeOperand(kind, lexer)
  }

  #takeNewline(): void {
    if (!this.#group.isBlock || (this.#last !== 'operand' && this.#last !== 'closed')) return
    this.#endExpression()
    this.#last = 'start'
  }

  #takeOperand(kind: TokenKind, { text, start, end }: Lexer): void {
    const group = this.#group
    if (kind === 'word' && JOINING_WORDS.has(text)) {
      if (text === 'else' && this.#last === 'start') group.target = group.lastTarget
      group.hasElse = true
      this.#last = 'operator'
      return
    }
    if (this.#last === 'operand') this.hasSyntaxError = true
    if (kind === 'word' && text === 'function') this.#endValue()
    const isLiteral = kind === 'string' || isBareSecret(text, group.target)
    if (isLiteral && this.#last !== 'member' && !group.isRightward) this.#literals.push(start, end)
    group.name = text
    group.isNameString = kind === 'string'
    this.#last = 'operand'
  }

  #takeOperator(operator: string): void {
    const group = this.#group
    const last = this.#last
    this.#last = 'operator'
    switch (operator) {
      case '(':
        return this.#open(last === 'operand' ? group.name : '(')
      case '[':
      case '{':
        return this.#open(operator)
      case ')':
      case ']':
      case '}':
        this.#close()
        if (!group.callee.isCondition) this.#last = 'closed'
        return
      case ',':
      case ';':
        return this.#endExpression()
      case '=':
      case '<-':
      case '<<-':
      case ':=':
        return this.#assign(operator === '=' && !group.isBlock)
      case '->':
      case '->>':
        if (group.isRightward) this.#noteRightwardTarget()
        group.isRightward = true
        return
      case '$':
      case '@':
      case '::':
      case ':::':
        this.#last = 'member'
        return
      case '==':
      case '!=':
        this.#endValue()
        if (!group.isNameString) group.target = suspicionOf(group.name)
        return
      case '|>':
      case '%>%':
        if (group.target) this.#endValue()
        group.isPiped = true
        return
      case '%||%':
        return
      case ':':
        // A leading colon marks a console's meta command, and `:/` (below) marks a URL. Neither is R code.
        if (last === 'start') this.hasSyntaxError = true
        this.#last = 'colon'
        return this.#endValue()
      case '/':
        if (last === 'colon') this.hasSyntaxError = true
    }
    this.#endValue()
  }

  #assign(isArgument: boolean): void {
    const group = this.#group
    const { name, callee } = group
    let suspicion = suspicionOf(name, callee.isEnvironment)
    const isSecretParameter = group.parameters?.includes(name) || (group.hasUser && /^(?:pass|pw)$/i.test(name))
    if (isArgument && suspicion !== Suspicion.none && isSecretParameter) suspicion = Suspicion.certain
    // A string to the left of an assignment is a name and not a value, so it is taken off the pending literals.
    if (group.isNameString && this.#literals.length > group.firstLiteral && this.#isLastLiteral(name))
      this.#literals.length -= 2
    this.#judgeLiterals(group.target ?? Suspicion.none)
    group.target = group.hasElse ? suspicion : strongest(group.target, suspicion)
    group.hasElse = false
    if (!isArgument) return
    group.isNamedArgument = true
    group.hasUser ||= /^(?:user|username|uid|login)$/i.test(name)
    group.parameters = group.parameters?.filter((parameter) => parameter !== name)
    if (callee.takesName && /^(?:value|unset|default)$/.test(name)) group.target = group.positional
  }

  #isLastLiteral(text: string): boolean {
    return this.#code.startsWith(text, this.#literals.at(-2))
  }

  #open(name: string): void {
    const outer = this.#group
    if (this.#outerGroups.length >= DEEPEST) {
      this.hasSyntaxError = true
      return this.#endExpression()
    }
    const firstLiteral = outer.isPiped ? outer.firstLiteral : this.#literals.length
    this.#outerGroups.push(outer)
    this.#group = new Group(describeCallee(name), name === '{', firstLiteral)
    if (outer.isPiped) this.#endExpression()
    outer.isPiped = false
  }

  /** Returns false at the top level, where there is nothing to close. */
  #close(): boolean {
    const { callee, name, isNameString, isNamedArgument } = this.#group
    this.#endExpression()
    const outer = this.#outerGroups.pop()
    if (!outer) return false
    this.#group = outer
    // Both `config[["password"]]` and `password[1]` stand for a password. `names(password)` doesn't.
    outer.isNameString = Boolean(callee.selects && isNameString && !isNamedArgument && suspicionOf(name))
    if (outer.isNameString) outer.name = name
    else if (!callee.selects) outer.name = ''
    return true
  }

  /** Call at an operator. What follows it is not itself the target's value, so the target's suspicion ends here. */
  #endValue(): void {
    this.#judgeLiterals(this.#group.target ?? Suspicion.none)
    this.#group.target &&= Suspicion.none
  }

  #endExpression(): void {
    const group = this.#group
    const { callee, isNamedArgument } = group
    if (group.isRightward) this.#noteRightwardTarget()
    let suspicion = group.target ?? Suspicion.none
    if (!isNamedArgument) {
      const parameter = group.parameters?.[0]
      group.parameters = group.parameters?.slice(1)
      const isCertain = group.completesSecret || (parameter !== undefined && suspicionOf(parameter) !== Suspicion.none)
      suspicion = strongest(suspicion, isCertain ? Suspicion.certain : group.positional)
    }
    if (callee.takesName && group.isNameString) group.positional ||= suspicionOf(group.name, callee.isEnvironment)

    if (group.isReturned && suspicion === Suspicion.none) group.firstLiteral = this.#literals.length
    else this.#judgeLiterals(suspicion)
    group.beginExpression()
  }

  #noteRightwardTarget(): void {
    this.#group.target = strongest(this.#group.target, suspicionOf(this.#group.name))
  }

  /** Reports the secrets among the expression's literals. None of them is pending afterwards. */
  #judgeLiterals(suspicion: Suspicion): void {
    const literals = this.#literals
    const { firstLiteral } = this.#group
    if (literals.length <= firstLiteral) return
    for (let index = firstLiteral; suspicion !== Suspicion.none && index < literals.length; index += 2) {
      const [start = 0, end = 0] = [literals[index], literals[index + 1]]
      if (isSecret(this.#code.slice(start, end), suspicion)) this.#found(start, end)
    }
    literals.length = firstLiteral
  }
}

/** A word counts as a literal if it is a password of digits, or a key that was pasted without its quotes. */
function isBareSecret(word: string, target: Suspicion | undefined): boolean {
  if (!target) return false
  if (target === Suspicion.certain && /^\d{4}\d*L?$/.test(word)) return true
  return word.length >= 16 && /\d/.test(word) && !/[._]/.test(word) && looksGenerated(word)
}

function strongest(first: Suspicion | undefined, second: Suspicion): Suspicion {
  return first !== undefined && first > second ? first : second
}
