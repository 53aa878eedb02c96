import type { Generation } from '../generation.js'
import type { WorkerLifecycle } from '../lifecycle.js'
import { NamedCheckpoints } from './named.js'
import { Protection } from './protection.js'
import { Recovery } from './recovery.js'
import { Timeline } from './timeline.js'

/** Wires the parts that keep a workspace's checkpoints. Only the request that has the worker may use them. */
export class Checkpoints {
  readonly timeline: Timeline
  readonly named: NamedCheckpoints
  readonly protection: Protection
  readonly recovery: Recovery

  constructor(lifecycle: WorkerLifecycle, generation: Generation, isAutomatic: boolean) {
    this.timeline = new Timeline(lifecycle, generation, isAutomatic, () => this.named.moments)
    this.named = new NamedCheckpoints(this.timeline)
    this.protection = new Protection(this.timeline)
    this.recovery = new Recovery(this.timeline)
  }

  async clear(): Promise<void> {
    await Promise.all([this.timeline.clear(), this.named.clear()])
  }
}
