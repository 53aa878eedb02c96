import type { Channel } from './channel.js'

/** The link takes a message only whole, and a byte can be six in JSON. macOS gives a socket 8 KiB. */
const PIECE_BYTES = process.platform === 'darwin' ? 1024 : 16_384

/** Gives a script's stdin to its worker, a piece each time that the worker asks. */
export class InputFeed {
  readonly #channel: Channel
  readonly #read: () => Promise<Buffer | null>
  /** What has been read and not yet sent. It is null at the end of the input. */
  #unsent: Buffer | null | 'reading' = Buffer.alloc(0)

  constructor(channel: Channel, read: () => Promise<Buffer | null> = async () => null) {
    this.#channel = channel
    this.#read = read
  }

  async sendNext(): Promise<void> {
    let unsent = this.#unsent
    // The worker asks again only once it has had a piece, so R's code has forged this.
    if (unsent === 'reading') return
    this.#unsent = 'reading'
    if (unsent?.length === 0) unsent = await this.#read()
    this.#unsent = unsent && unsent.subarray(PIECE_BYTES)
    this.#channel.sendUrgent({ type: 'input', piece: unsent && unsent.toString('latin1', 0, PIECE_BYTES) })
  }
}
