import { constants } from 'node:os'

import type { GuardEvent } from '../native/binding.js'
import { deferred } from '../deferred.js'

/** How a process ended. Exactly one of the two is set. */
export interface ExitStatus {
  code: number | null
  signal: NodeJS.Signals | null
}

/** All that is known once the guard has gone. */
export interface Ending {
  spawnFailure?: { message: string; notFound: boolean }
  status: ExitStatus | null
  guardStatus: ExitStatus | null
  /** Missing if the guard was lost. */
  cleanup?: { childReaped: boolean; groupAbsent?: boolean }
}

interface GuardControls {
  close(): void
  killGuard(): void
}

/**
 * The time that a guard gets beyond its cleanup budget before it is killed, in case a busy machine is slow to run it.
 */
const GUARD_ALLOWANCE_MS = 1000

/** Follows one guard from its events, and bounds the time that closing it takes. */
export class Supervision {
  pid: number | undefined
  ending: Ending | undefined
  readonly #guard: GuardControls
  readonly #budgetMs: number
  readonly #known: Ending = { status: null, guardStatus: null }
  readonly #ended = deferred<Ending>()
  #overrun: NodeJS.Timeout | undefined

  constructor(guard: GuardControls, budgetMs: number) {
    this.#guard = guard
    this.#budgetMs = budgetMs
  }

  get ended(): Promise<Ending> {
    return this.#ended.promise
  }

  get closeWasAsked(): boolean {
    return this.#overrun !== undefined
  }

  note(events: GuardEvent[]): void {
    for (const event of events) {
      if (event.type === 'started') this.pid = event.pid
      else if (event.type === 'spawnFailed') this.#known.spawnFailure = event
      else if (event.type === 'exited') this.#known.status = toStatus(event)
      else if (event.type === 'cleaned') this.#known.cleanup = event
      else if (event.type === 'gone') {
        clearTimeout(this.#overrun)
        this.ending = { ...this.#known, guardStatus: toStatus(event) }
        this.#ended.resolve(this.ending)
      }
    }
  }

  close(): Promise<Ending> {
    if (!this.ending && !this.#overrun) {
      this.#guard.close()
      this.#overrun = setTimeout(() => this.#guard.killGuard(), this.#budgetMs + GUARD_ALLOWANCE_MS)
    }
    return this.ended
  }
}

/** The status as a shell gives it: the exit code, or 128 plus the signal's number. */
export function statusNumber({ code, signal }: ExitStatus): number {
  return code ?? 128 + (signal ? (constants.signals[signal] ?? Number(signal.slice('SIG'.length))) : 0)
}

export function toStatus({ code, signal }: { code?: number; signal?: number }): ExitStatus | null {
  if (typeof code === 'number') return { code, signal: null }
  if (typeof signal !== 'number') return null
  const name = Object.entries(constants.signals).find(([, number]) => number === signal)?.[0]
  return { code: null, signal: (name ?? `SIG${signal}`) as NodeJS.Signals }
}
