import { ArfError } from '../protocol/errors.js'
import type { Worker } from '../worker/worker.js'
import type { ProcedureContext } from './operations/operation.js'
import type { Request } from './request.js'

/** Answers requests while code has the worker, each on a copy of the checkpoint from before that code. */
export class StaleAnswers {
  readonly #parts: Pick<ProcedureContext, 'checkpoints' | 'branches'>
  /** A request has no copy here until that has woken. */
  readonly #copies = new Map<Request<unknown>, Worker | undefined>()

  constructor(parts: Pick<ProcedureContext, 'checkpoints' | 'branches'>) {
    this.#parts = parts
  }

  /** The request must have left the queue. */
  async answer(request: Request<unknown>): Promise<void> {
    const { checkpoints, branches } = this.#parts
    const { timeline } = checkpoints
    const checkpoint = timeline.steps.at(0)
    // A copy of a console's R would take the person's terminal.
    if (checkpoint.kind === 'missing' || timeline.worker.launch.mode)
      return request.refuse(new ArfError('R_BUSY', 'R is busy, and has no checkpoint that could stand in for it'))
    this.#copies.set(request, undefined)
    request.markPreparing()
    try {
      await timeline.withCopy(checkpoint, async (worker) => {
        this.#copies.set(request, worker)
        await request.start({ checkpoints, branches, worker, copyOf: checkpoint }, 'topLevel')
        request.concludeStale()
      })
    } catch (error) {
      request.abort(new ArfError('R_BUSY', `R is busy, and its checkpoint did not wake: ${(error as Error).message}`))
    }
    this.#copies.delete(request)
  }

  /** Returns whether the request is one of these. Its copy is of no further use, so it is simply killed. */
  stop(request: Request<unknown>): boolean {
    this.#copies.get(request)?.kill('The request was stopped')
    return this.#copies.has(request)
  }
}
