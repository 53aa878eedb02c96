import { ArfError } from '../protocol/errors.js'
import type { IpcPolicy } from '../protocol/results.js'
import { inspect } from './inspect.js'
import { Tree } from './tree.js'

/** The most names that one refusal lists. */
const MOST_NAMED = 20

const unparsed = {
  syntax: { type: 'unclear', construct: 'code that the policy cannot parse' },
  tooComplex: { type: 'forbidden', construct: 'code with too many tokens to check' },
} as const

export interface PolicyRefusal {
  error: ArfError
  /**
   * The code may be incomplete or invalid. R's parser should be asked, since its error would help more than this one.
   */
  askR: boolean
}

/** What silent evaluation may run. It goes by syntax alone, and is no sandbox. */
export class SilentPolicy {
  readonly #allowed: ReadonlySet<string> | undefined

  constructor(allowed: Iterable<string> | 'unrestricted') {
    this.#allowed = allowed === 'unrestricted' ? undefined : new Set(allowed)
  }

  describe(): IpcPolicy['silent'] {
    return this.#allowed
      ? { mode: 'restricted', allowed_functions: [...this.#allowed].sort() }
      : { mode: 'unrestricted' }
  }

  /** `code` must be exactly what R will parse. */
  check(code: string): PolicyRefusal | undefined {
    const allowed = this.#allowed
    if (!allowed) return undefined
    const tree = Tree.parse(code)
    const needs = typeof tree === 'string' ? unparsed[tree] : inspect(tree)
    if (needs.type !== 'functions') {
      const error = notAllowed(`${needs.construct} is never allowed in restricted mode`, { construct: needs.construct })
      return { error, askR: needs.type === 'unclear' }
    }

    const functions = [...needs.names].filter((name) => !allowed.has(name)).slice(0, MOST_NAMED)
    if (functions.length === 0) return undefined
    const construct = functions.map((name) => `\`${name}\``).join(', ')
    const verb = functions.length === 1 ? 'is' : 'are'
    return { error: notAllowed(`${construct} ${verb} not on the allowlist`, { construct, functions }), askR: false }
  }
}

export function syntaxRefusal(complaint: string): ArfError {
  return notAllowed(`the code has a syntax error: ${complaint}`, {
    construct: 'a syntax error',
    syntax_error: complaint,
  })
}

function notAllowed(reason: string, data: Record<string, unknown>): ArfError {
  return new ArfError('R_EVAL_NOT_ALLOWED', `Silent evaluation refused: ${reason}`, data)
}
