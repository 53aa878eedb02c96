import { ArfError } from '../protocol/errors.js'
import { notRunError } from '../workspace/failures.js'
import type { Generation } from '../workspace/generation.js'
import type { RequestOptions, Role } from '../workspace/request-options.js'

const MODEL = { by: 'client', client: 'model' } as const

/**
 * A workspace that a host program and a model both use. Neither's call may land in a workspace that the other has
 * changed behind its back, so that call is refused once, with the news. The model's undo is no news to the host, whose
 * own work it keeps.
 */
export class Sharing {
  readonly #generation: Generation
  readonly #branches = new WeakMap<Generation, Sharing>()
  #knownToModel: string
  #isRestartNewsToHost = false

  constructor(generation: Generation) {
    this.#generation = generation
    this.#knownToModel = generation.startedAt
  }

  /** Either of them can open a branch by its name, so each branch is shared in the same way. */
  ofBranch(generation: Generation): Sharing {
    const sharing = this.#branches.get(generation) ?? new Sharing(generation)
    this.#branches.set(generation, sharing)
    return sharing
  }

  /** Returns what a request of this role needs. It throws if the host has to hear of a restart first. */
  admit(role: Role): RequestOptions {
    if (role === 'model') return { role, author: MODEL, ifStartedAt: this.#knownToModel }
    if (!this.#isRestartNewsToHost) return { role }
    const cause = 'The model has restarted R'
    throw notRunError(cause, { workspace: 'replaced', cause })
  }

  /** Call with a request's value or its error. Either may have told the caller of a change. */
  noteOutcome(role: Role, outcome: unknown): void {
    const isError = outcome instanceof ArfError
    if (role === 'host') this.#isRestartNewsToHost &&= !(isError && outcome.workspace === 'replaced')
    else {
      const told = (isError ? outcome.data : outcome) as { started_at?: unknown } | null | undefined
      if (typeof told?.started_at === 'string') this.#knownToModel = told.started_at
    }
  }

  async restart(role: Role, replaceR: () => Promise<unknown>): Promise<void> {
    this.#isRestartNewsToHost = role === 'model'
    await replaceR()
    if (role === 'model') this.#knownToModel = this.#generation.startedAt
  }
}
