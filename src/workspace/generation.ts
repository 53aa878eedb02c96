import { createLog } from '../debug.js'
import type { ArfError } from '../protocol/errors.js'
import type { Author } from '../protocol/results.js'
import { localTimestamp } from '../protocol/timestamp.js'
import type { Rollback } from './effect.js'
import { notRunError } from './failures.js'

const log = createLog('generation')

/** A client that has missed more changes than this is told that the workspace was replaced. */
const MOST_CHANGES = 256
/** How many of the changes that a client has missed are described to it, and how much of what each undid. */
const DESCRIBED = { changes: 4, commands: 8, characters: 200 }

/** The end of one generation. */
type Change = { endedStartedAt: string } & (
  { type: 'restart' } | ({ type: 'rollback'; cause: string; author: Author | undefined } & Rollback)
)

/**
 * The workspace's identity, which changes at a restart and whenever the workspace goes back. No request may run in a
 * workspace other than the one that its client had in mind, so a client that missed a change is refused once, and told.
 */
export class Generation {
  onChange: (() => void) | undefined
  #startedAt = localTimestamp()
  /** Oldest first. */
  readonly #changes: Change[] = []
  /** A recovery that no client has heard of. A client that sends no `startedAt` learns of a recovery only through this error. */
  #unreportedRecovery: { news: ArfError; lastKnown: string | undefined } | undefined

  get startedAt(): string {
    return this.#startedAt
  }

  /** R has gone for good, so a recovery before that is no longer news. */
  noteEnd(): void {
    this.#unreportedRecovery = undefined
  }

  noteRestart(): void {
    this.#advance({ type: 'restart', endedStartedAt: this.#startedAt })
  }

  /**
   * `action` follows the author's name, as in "went back". With no author, `action` is a whole sentence. Returns the
   * new identity.
   */
  noteRollback(author: Author | undefined, action: string, rollback: Rollback): string {
    const { undone, redone = [] } = rollback
    const [verb, codes] = redone.length > 0 ? ['brought back', redone] : ['undid', undone]
    const named = codes.slice(0, DESCRIBED.commands).map(quote)
    if (codes.length > named.length) named.push(`${codes.length - named.length} more`)
    const undoing = named.length > 0 ? `, which ${verb} ${named.join(' and ')}` : ''
    const cause = `${author ? `${nameOf(author)} ` : ''}${action}${undoing}`
    this.#advance({ type: 'rollback', endedStartedAt: this.#startedAt, cause, author, ...rollback })
    return this.#startedAt
  }

  /** Has the next client's request refused with the `news` of the latest change, which was a recovery. */
  reportToNextRequest(news: ArfError): void {
    const lastKnown = this.#unreportedRecovery?.lastKnown ?? this.#changes.at(-1)?.endedStartedAt
    this.#unreportedRecovery = { news, lastKnown }
  }

  /** Throws unless the client knows the workspace as it is. `known` is the `startedAt` that the client sent, if any. */
  assertKnown(known: string | undefined): void {
    const recovery = this.#unreportedRecovery
    this.#unreportedRecovery = undefined
    const isStale = known !== undefined && known !== this.#startedAt
    if (recovery) throw this.completeNews(recovery.news, isStale ? known : recovery.lastKnown)
    if (isStale) throw this.#describeChangesSince(known)
  }

  /**
   * The `news` of the latest change has the new identity, so a client that missed earlier changes must be told of those
   * changes too.
   */
  completeNews(news: ArfError, known: string | undefined): ArfError {
    return known === undefined || known === this.#changes.at(-1)?.endedStartedAt
      ? news
      : this.#describeChangesSince(known)
  }

  #advance(change: Change): void {
    if (this.#changes.push(change) > MOST_CHANGES) this.#changes.shift()
    // Two changes in one millisecond must not have the same identity.
    this.#startedAt = localTimestamp(Math.max(Date.now(), Date.parse(this.#startedAt) + 1))
    log('%s after a %s', this.#startedAt, change.type)
    this.onChange?.()
  }

  #describeChangesSince(known: string): ArfError {
    const startedAt = this.#startedAt
    const first = this.#changes.findIndex(({ endedStartedAt }) => endedStartedAt === known)
    const missed = first === -1 ? [] : this.#changes.slice(first)
    const rollbacks = missed.filter((change) => change.type === 'rollback')
    const last = rollbacks.at(-1)
    if (!last || rollbacks.length < missed.length) {
      const cause = first === -1 ? 'The R that this client knew has been replaced' : 'R has been restarted'
      return notRunError(cause, { workspace: 'replaced', cause, startedAt })
    }
    const causes = rollbacks.slice(-DESCRIBED.changes).map(({ cause }) => cause)
    if (rollbacks.length > causes.length) causes.unshift(`It went back ${rollbacks.length - causes.length} times first`)
    return notRunError(causes.join('. '), {
      workspace: 'rolledBack',
      by: last.author ?? { by: 'arf' },
      undone: rollbacks.reduce(addUndone, []),
      revertedFiles: [
        ...new Set(rollbacks.flatMap(({ files }) => (files ? [...files.restored, ...files.removed] : []))),
      ],
      lost: [...new Set(rollbacks.flatMap(({ lost }) => lost))],
      startedAt,
    })
  }
}

/** A redo takes back the latest undo, whose code is at the head of the list. */
function addUndone(earlier: string[], { undone, redone = [] }: Rollback): string[] {
  return [...undone, ...earlier.filter((code, at) => at >= redone.length || !redone.includes(code))]
}

function nameOf({ by, client }: Author): string {
  if (by === 'person') return 'The person at the console'
  return client === undefined ? 'Another client' : `The client ${JSON.stringify(client)}`
}

function quote(code: string): string {
  return `\`${code.length > DESCRIBED.characters ? `${code.slice(0, DESCRIBED.characters).toWellFormed()}...` : code}\``
}
