import type { IpcPolicy } from '../protocol/results.js'
import type { Access } from '../workspace/operations/operation.js'
import type { RequestOptions } from '../workspace/request.js'
import type { Peer } from './dispatch.js'

/** The rule by which a kind of session takes its clients' requests. All else is the same for headless and the console. */
export interface Admission {
  readonly visibleMode: IpcPolicy['visible']['mode']
  /** Returns the options that the request runs with in this session, or throws to refuse it. */
  admit(access: Access, options: RequestOptions): RequestOptions
  /** Runs code as if it had been typed, and returns whether it counts as accepted. */
  send(code: string, peer: Peer): Promise<boolean>
  /** Interrupts what a client may interrupt, and returns whether there was any. */
  interrupt(): boolean
  /** A session without these belongs to a person, who alone may restart or end it. */
  restart?(): Promise<void>
  shutdown?(force: boolean): void
}
