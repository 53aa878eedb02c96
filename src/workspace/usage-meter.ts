import type { Usage } from '../protocol/results.js'
import type { Worker } from '../worker/worker.js'

/** Adds up what a workspace's workers have used, so that going back or restarting resets nothing. */
export class UsageMeter {
  /** The workers that had not exited at the last look. */
  #workers: Worker[] = []
  #ofEarlierWorkers: Usage = { memoryBytes: 0, cpuMs: 0, writtenBytes: 0 }

  add(worker: Worker): Worker {
    const exited = this.#workers.filter(({ exit }) => exit)
    this.#ofEarlierWorkers = exited.map(({ usage }) => usage).reduce(sum, this.#ofEarlierWorkers)
    this.#workers = [...this.#workers.filter(({ exit }) => !exit), worker]
    return worker
  }

  async read(): Promise<Usage> {
    await Promise.all(this.#workers.map((worker) => worker.measure()))
    return this.#workers.map(({ usage }) => usage).reduce(sum, { ...this.#ofEarlierWorkers })
  }
}

function sum(total: Usage, more: Usage | undefined): Usage {
  if (!more) return total
  return {
    memoryBytes: total.memoryBytes + more.memoryBytes,
    cpuMs: total.cpuMs + more.cpuMs,
    writtenBytes: total.writtenBytes + more.writtenBytes,
  }
}
