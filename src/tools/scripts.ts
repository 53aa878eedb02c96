// The tools' side of scripts, whose check can outlast the call that asked for it.
import { setTimeout } from 'node:timers/promises'

import type { Script, ScriptWish } from '../api/types.js'
import { ignoring } from '../debug.js'
import { showName } from './changes.js'
import type { Caller, Desk } from './desk.js'
import type { ToolReply } from './reply.js'

const PROGRESS_MS = 1000
const WAIT = 'Call r_eval with empty code'

interface Making {
  subject: string
  script: Promise<Script>
  controller: AbortController
  /** `announced` means that a reply has said that it has ended. */
  state: 'running' | 'ended' | 'announced'
  waiters: number
  /** It has outlasted a call, so other code may have run since it began. */
  hasOutlasted?: boolean
}

export class ScriptDesk {
  readonly #main: Desk
  readonly #fit: (text: string, caller: Caller) => string
  /** Those that no reply has reported on, oldest first, by what was asked for. */
  readonly #makings = new Map<string, Making>()

  constructor(main: Desk, fit: (text: string, caller: Caller) => string) {
    this.#main = main
    this.#fit = fit
  }

  get ended(): Promise<unknown> {
    return Promise.allSettled([...this.#makings.values()].map(({ script }) => script))
  }

  /** The same wish again waits for the script that is under way. */
  async make(wish: ScriptWish, caller: Caller): Promise<ToolReply> {
    const { signal, isStop } = caller
    signal.throwIfAborted()
    const key = JSON.stringify([wish.name, wish.path, wish.check])
    const earlier = this.#makings.get(key)
    const making = earlier ?? this.#start(key, wish)
    const cancel = () => (isStop?.(signal.reason) ?? true) && this.#stop(key, making)
    if (!earlier) signal.addEventListener('abort', cancel)
    return this.#attend(key, making, caller, Infinity).finally(() => signal.removeEventListener('abort', cancel))
  }

  /** Waits for the oldest script, if there is one. */
  wait(caller: Caller, waitMs = Infinity): Promise<ToolReply> | undefined {
    const [oldest] = this.#makings
    return oldest && this.#attend(...oldest, caller, waitMs)
  }

  /** Resolves with whether any check was running. */
  async interrupt(): Promise<boolean> {
    const running = [...this.#makings].filter(([, { state }]) => state === 'running')
    for (const [key, making] of running) this.#stop(key, making)
    await Promise.allSettled(running.map(([, { script }]) => script))
    return running.length > 0
  }

  /** Returns a sentence, once, on each check that has ended while no call was waiting for it. */
  takeNews(): string[] {
    return [...this.#makings.values()].flatMap((making) => {
      if (making.state !== 'ended' || making.waiters > 0) return []
      making.state = 'announced'
      return `The check of the script for ${making.subject} has ended. ${WAIT} for the result.`
    })
  }

  #start(key: string, wish: ScriptWish): Making {
    const controller = new AbortController()
    const script = this.#main.withSession((session) => session.script({ ...wish, signal: controller.signal }))
    const subject = wish.name ? showName(wish.name) : 'the workspace'
    const making: Making = { subject, script, controller, state: 'running', waiters: 0 }
    const onEnd = () => void (making.state = 'ended')
    script.then(onEnd, onEnd)
    this.#makings.set(key, making)
    return making
  }

  #stop(key: string, making: Making): void {
    making.controller.abort()
    this.#forget(key, making)
  }

  #forget(key: string, making: Making): void {
    if (this.#makings.get(key) === making) this.#makings.delete(key)
  }

  async #attend(key: string, making: Making, caller: Caller, waitMs: number): Promise<ToolReply> {
    const { signal, limits, onProgress } = caller
    const over = new AbortController()
    const limit = setTimeout(Math.min(waitMs, limits.waitMs), null, { signal: AbortSignal.any([signal, over.signal]) })
    const progress = onProgress && setInterval(() => onProgress('Checking the script'), PROGRESS_MS)
    making.waiters++
    await Promise.race([making.script, limit]).catch(ignoring('waiting for a script'))
    making.waiters--
    over.abort()
    clearInterval(progress)
    making.hasOutlasted ||= making.state === 'running'
    signal.throwIfAborted()
    if (making.state === 'running') {
      const text = `[running: The script for ${making.subject} is being checked in a fresh R, and you can run other code meanwhile. ${WAIT} to keep waiting, or r_interrupt to stop it.]`
      return { text, data: { status: 'running' } }
    }
    this.#forget(key, making)
    const { text, summary, ...data } = await making.script
    const moment = making.hasOutlasted ? ' It is of the workspace as that was when the check began.' : ''
    return { text: `${this.#fit(text, caller).trimEnd()}\n[${summary}${moment}]`, data: { status: 'done', ...data } }
  }
}
