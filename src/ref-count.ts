/** Gives up one reference. After the last reference, this resolves once the resource is closed. Calling it again does nothing more. */
export type Release = () => Promise<void>

/** Counts the references to a resource that workers and checkpoints share, and closes the resource after the last release. */
export class RefCount {
  readonly #close: () => Promise<unknown>
  #count = 0

  constructor(close: () => Promise<unknown>) {
    this.#close = close
  }

  retain(): Release {
    this.#count++
    let released: Promise<unknown> | undefined
    return async () => {
      await (released ??= --this.#count === 0 ? this.#close() : Promise.resolve())
    }
  }
}
