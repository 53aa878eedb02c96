import { limits } from '../protocol/limits.js'
import { type Command, COMMAND_OVERHEAD, type Filter } from './command.js'

/** This session's commands that are in no file, oldest first. Past the limit, the oldest go. */
export class Memory {
  commands: Command[] = []
  #bytes = 0

  add(command: Command): void {
    this.commands.push(command)
    this.#bytes += sizeOf(command)
    if (this.#bytes <= limits.volatileHistoryBytes) return
    // A tenth of the limit is freed at once, since removing from the front moves the whole array.
    const keptFrom = this.commands.findIndex(
      (oldest) => (this.#bytes -= sizeOf(oldest)) <= limits.volatileHistoryBytes * 0.9,
    )
    this.commands.splice(0, keptFrom + 1)
  }

  clear(): void {
    this.commands = []
    this.#bytes = 0
  }

  /** Newest first. */
  query({ limit, cwd, grep = '', since = -Infinity }: Filter): Command[] {
    const matches = (entry: Command) =>
      (cwd === undefined || entry.cwd === cwd) && (entry.startedAt ?? 0) >= since && entry.command.includes(grep)
    return this.commands.filter(matches).slice(-limit).reverse()
  }
}

function sizeOf({ command }: Command): number {
  return command.length + COMMAND_OVERHEAD
}
