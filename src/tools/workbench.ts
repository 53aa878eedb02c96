import { nameOutputFolder } from '../sandbox/output-folder.js'
import type { Questions } from '../sandbox/questions.js'
import { BranchDesks } from './branches.js'
import { type Caller, Desk } from './desk.js'
import type { ReplyLimits } from './limits.js'
import { Permissions } from './permission.js'
import { ReplyBudget, type ToolReply, type ToolResult } from './reply.js'
import { ScriptDesk } from './scripts.js'
import { Spool, SpoolFolder } from './spool.js'
import type { Target } from './target.js'

export type { Caller } from './desk.js'

/** What a target needs from the workbench. */
export interface TargetHooks {
  /** Takes what R prints between calls. */
  onIdleText(text: string): void
  forgetIdleText(): void
  /** Where long output is kept, which a sandbox must let R read. */
  outputFolder: string
  questions: Questions
}

/** All that the tools keep from one call to the next: a desk for the main R, and one for each branch. */
export class Workbench<Kind extends Target = Target> {
  readonly target: Kind
  readonly main: Desk
  readonly branches: BranchDesks
  readonly scripts: ScriptDesk
  readonly #folder: SpoolFolder

  /** Each call has limits of its own, so these are only for what R prints between calls. */
  constructor(
    openTarget: (hooks: TargetHooks) => Kind,
    { outputChars }: ReplyLimits,
    outputFolder = nameOutputFolder(),
  ) {
    const folder = (this.#folder = new SpoolFolder(outputFolder))
    const idleOutput = new Spool(folder, outputChars)
    const watchers = new Set<() => void>()
    const permissions = new Permissions(() => watchers.forEach((watch) => watch()))
    this.target = openTarget({
      onIdleText: (text) => idleOutput.add(text),
      forgetIdleText: () => void idleOutput.take(),
      outputFolder,
      questions: permissions.questions,
    })
    const common = { folder, idleOutput, permissions, watchers }
    this.main = new Desk(this.target, common)
    this.branches = new BranchDesks(this.main, common)
    this.scripts = new ScriptDesk(this.main, (text, caller) => this.fit(text, caller))
  }

  /** It throws if there is no such branch. */
  desk(branch: string | undefined): Desk {
    return branch === undefined ? this.main : this.branches.get(branch)
  }

  /** Cuts a text in the same way as the output of code. */
  fit(text: string, { limits }: Caller): string {
    const spool = new Spool(this.#folder, limits.outputChars)
    spool.add(text)
    return spool.take().text
  }

  /** Adds to a reply what has happened elsewhere, and fits the whole in the caller's limits. */
  toResult(reply: ToolReply, { signal, limits }: Caller): ToolResult {
    const bracket = (sentence: string | undefined) => (sentence ? `[${sentence}]` : [])
    const lines = signal.aborted
      ? [reply.text]
      : [
          bracket(this.target.takeNews?.()),
          reply.text,
          ...[...this.branches.takeNews(), ...this.scripts.takeNews()].map(bracket),
        ]
    return new ReplyBudget(limits.outputChars, this.#folder).toResult({ ...reply, text: lines.flat().join('\n') })
  }

  /** Settles once every desk is resting, or the caller's signal is aborted. */
  async untilResting(caller: Caller): Promise<void> {
    const findBusy = () => [this.main, ...this.branches.all].find((desk) => !desk.isResting)
    for (let desk = findBusy(); desk && !caller.signal.aborted; desk = findBusy()) await desk.untilResting(caller)
    await this.scripts.ended
  }

  async close(): Promise<void> {
    await Promise.all([this.scripts.interrupt(), this.branches.closeAll(), this.main.close()])
    this.#folder.remove()
  }
}
