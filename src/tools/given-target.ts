import type { Session } from '../api/session.js'
import { ignoring } from '../debug.js'
import type { Facts } from './instructions.js'
import { describeFreshR, type Target } from './target.js'

/** A session that a host program has, and shares with the model. The host decides when it ends. */
export class GivenTarget implements Target {
  readonly #session: Session
  /** `exited` means that the model has been told of R's exit, and has not yet asked for another R. */
  #state: { name: 'usable' | 'exited' | 'released' } | { name: 'restarting'; done: Promise<unknown> } = {
    name: 'usable',
  }

  constructor(host: Session, onIdleText: (text: string) => void) {
    this.#session = host.shareWithModel()
    this.#session.ownWorkspace?.idleTextListeners.add(onIdleText)
  }

  get isOwn(): boolean {
    return this.#session.ownWorkspace !== undefined
  }

  get facts(): Facts {
    const workspace = this.#session.ownWorkspace
    if (!workspace) return {}
    const { cwd, sandbox, maxMemory } = workspace.launch
    const own: Facts['own'] = {
      sandbox: sandbox?.options ?? false,
      maxMemory,
      recover: workspace.hasUndo,
      isShared: true,
    }
    return { foundVersion: workspace.rVersion, cwd, own, kept: describeResumed(workspace.keeper?.resumedAtStart) }
  }

  async session(purpose?: 'undo'): Promise<Session> {
    if (this.#state.name === 'exited' && purpose !== 'undo') {
      // The host, or the model's undo, may have brought R back meanwhile.
      const isGone = this.#session.ownWorkspace?.activity === 'stopping'
      const done = isGone && this.restart().catch(ignoring('starting a fresh R for the model'))
      this.#state = done ? { name: 'restarting', done } : { name: 'usable' }
    }
    if (this.#state.name === 'restarting') await this.#state.done
    return this.#session
  }

  replace(isUndoable: boolean): string | undefined {
    if (this.#state.name === 'released') return 'The application has closed the session, so no more code can run.'
    if (this.#session.ownWorkspace?.activity !== 'stopping') return undefined
    this.#state = { name: 'exited' }
    return describeFreshR(isUndoable)
  }

  restart(): Promise<void> {
    return this.#session.restart()
  }

  async release(): Promise<void> {
    this.#state = { name: 'released' }
  }
}

function describeResumed(resumed: { lost: string[] } | undefined): string | undefined {
  const lost = resumed?.lost.length ? ` These were lost then: ${resumed.lost.join('; ')}.` : ''
  return (
    resumed &&
    `The workspace was resumed from an earlier session, so look at its variables before you redo work.${lost}`
  )
}
