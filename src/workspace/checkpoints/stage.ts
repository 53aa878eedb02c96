import type { RLaunch } from '../../worker/launch.js'
import type { Worker } from '../../worker/worker.js'
import type { Operation } from '../operations/operation.js'
import type { Request, RequestOptions } from '../request.js'
import type { Checkpoint } from './checkpoint.js'

/** What a workspace lets the code that it is carrying out do, while the queue waits. */
export interface Stage {
  readonly worker: Worker
  readonly launch: RLaunch
  /** Runs an operation on the worker at once. */
  step<Params, Value>(operation: Operation<Params, Value>, params: Params, options?: RequestOptions): Request<Value>
  /** Puts a copy of the checkpoint in the worker's place, and returns what was lost. If it throws, nothing has changed. */
  goBack(checkpoint: Checkpoint): Promise<string[]>
  /** Tells clients that the workspace is no longer the one that they knew, and returns its new identity. */
  renew(): string
}
