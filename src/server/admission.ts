import type { Author, IpcPolicy } from '../protocol/results.js'
import type { Traits } from '../workspace/operations/traits.js'
import type { RunOptions } from '../workspace/workspace.js'
import type { Peer } from './dispatch.js'

/** Who has made a request. */
export interface Requester {
  author: Author
  /** Returns the same key for each request of one client, and undefined if the client can't be told from others. */
  identify(): string | undefined
  /** The request waits, and is not refused, while the person is typing. */
  waitsWhileTyping: boolean
}

/** The rule by which a kind of session takes its clients' requests. All else is the same for headless and the console. */
export interface Admission {
  readonly visibleMode: IpcPolicy['visible']['mode']
  /** Returns the options that the request runs with in this session, or throws to refuse it. */
  admit(operation: Traits, options: RunOptions, requester: Requester): RunOptions
  /** Runs code as if it had been typed, and returns whether it counts as accepted. */
  send(code: string, peer: Peer, requester: Requester): Promise<boolean>
  /** Interrupts what a client may interrupt, and returns whether there was any. */
  interrupt(): boolean
  /** A session without `restart` and `shutdown` belongs to a person, who alone may restart or end it. */
  restart?(): Promise<void>
  shutdown?(force: boolean): void
}
