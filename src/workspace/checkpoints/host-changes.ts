import type { Changes } from '../../protocol/results.js'

/** What the host's calls have done to a workspace that it shares with a model, between one step and the next. */
export class HostChanges {
  /** For each variable that the host made, changed or removed, whether the workspace had it before. */
  readonly variables = new Map<string, { existed: boolean }>()
  /** The packages that it attached, oldest first. */
  readonly packages = new Set<string>()
  /** Whether one call changed more variables than R lists. */
  hasUnlisted = false

  /** Returns whether the call changed anything. */
  note({ variables, attached, omitted }: Changes): boolean {
    for (const { name, before } of variables)
      if (!this.variables.has(name)) this.variables.set(name, { existed: before !== null })
    for (const name of attached) this.packages.add(name)
    this.hasUnlisted ||= omitted > 0
    return variables.length + attached.length > 0
  }

  absorb(later: HostChanges): void {
    for (const [name, state] of later.variables) if (!this.variables.has(name)) this.variables.set(name, state)
    for (const name of later.packages) this.packages.add(name)
    this.hasUnlisted ||= later.hasUnlisted
  }
}
