/** Gives up a hold. If it was the last, this resolves once the thing is gone. Calling it again does nothing more. */
export type Release = () => Promise<void>

/** Counts who needs a thing that several workers and checkpoints can share, and ends it when no one does. */
export class Holds {
  readonly #end: () => Promise<unknown>
  #count = 0

  constructor(end: () => Promise<unknown>) {
    this.#end = end
  }

  take(): Release {
    this.#count++
    let released: Promise<unknown> | undefined
    return async () => {
      await (released ??= --this.#count === 0 ? this.#end() : Promise.resolve())
    }
  }
}
