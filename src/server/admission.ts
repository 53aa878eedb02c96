import type { Author, IpcPolicy } from '../protocol/results.js'
import type { Traits } from '../workspace/operations/traits.js'
import type { RunOptions } from '../workspace/workspace.js'
import type { Peer } from './dispatch.js'

/** Who has made a request. */
export interface Asker {
  author: Author
  /** It is the same for each request of one client, and undefined if the client can't be told from others. */
  identify(): string | undefined
  /** It would rather wait than be refused while the person is typing. */
  isPatient: boolean
}

/** The rule by which a kind of session takes its clients' requests. All else is the same for headless and the console. */
export interface Admission {
  readonly visibleMode: IpcPolicy['visible']['mode']
  /** Returns the options that the request runs with in this session, or throws to refuse it. */
  admit(operation: Traits, options: RunOptions, asker: Asker): RunOptions
  /** Runs code as if it had been typed, and returns whether it counts as accepted. */
  send(code: string, peer: Peer, asker: Asker): Promise<boolean>
  /** Interrupts what a client may interrupt, and returns whether there was any. */
  interrupt(): boolean
  /** A session without these belongs to a person, who alone may restart or end it. */
  restart?(): Promise<void>
  shutdown?(force: boolean): void
}
