import { notification } from '../jsonrpc/envelope.js'
import { addon } from '../native/addon.js'
import type { Server, ServerEvent } from '../native/binding.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { Notice } from '../protocol/results.js'
import { type Deferred, deferred } from '../deferred.js'
import { dispatch, errorReply, type Methods, type Peer } from './dispatch.js'

class Client implements Peer {
  isGone = false
  onLeft?: () => void
  readonly #server: Server
  readonly #connection: number
  #backlog: Deferred<void> | undefined

  constructor(server: Server, connection: number) {
    this.#server = server
    this.#connection = connection
  }

  get pid(): number | undefined {
    return this.#server.peerPid(this.#connection) ?? undefined
  }

  stage(piece: string | Uint8Array | null): void {
    this.#server.stage(this.#connection, piece)
  }

  notify({ method, params }: Notice): Promise<void> | undefined {
    if (this.isGone || this.#server.sendLine(this.#connection, JSON.stringify(notification(method, { ...params }))))
      return this.catchUp()
    return (this.#backlog ??= deferred()).promise
  }

  catchUp(): undefined {
    this.#backlog?.resolve()
    this.#backlog = undefined
  }

  part(): void {
    this.isGone = true
    this.catchUp()
  }
}

/** The socket: it hands each request to the methods, and sends exactly one reply. */
export class Listener {
  readonly #native: Server
  readonly #methods: Methods
  readonly #requestBytes: number
  /** The clients that are owed a reply. */
  readonly #clients = new Map<number, Client>()
  #onProgress: (() => void) | undefined

  constructor(path: string, methods: Methods, requestBytes: number) {
    this.#methods = methods
    this.#requestBytes = requestBytes
    const { connections, heldBytes } = limits
    const { Server } = addon()
    try {
      this.#native = new Server(path, { requestBytes, connections, heldBytes }, () => this.#onReady())
    } catch (error) {
      throw new ArfError('STARTUP_FAILED', `cannot listen on ${path}: ${(error as Error).message}`)
    }
  }

  /** False once the socket's file has been deleted or replaced. */
  get isReachable(): boolean {
    return this.#native.isReachable()
  }

  /** Replaces the socket with a new one, or throws and changes nothing. Connections that are open go on. */
  listenAt(path: string): void {
    this.#native.listenAt(path)
  }

  /** Removes the socket. Connections that are open go on. */
  stopListening(): void {
    this.#native.stopListening()
  }

  /** Gives clients until `deadline` settles to read the replies that they are owed. */
  async close(deadline: Promise<unknown>): Promise<void> {
    const delivered = new Promise<void>((resolve) => {
      this.#onProgress = () => {
        if (this.#clients.size === 0 && !this.#native.hasUnsent()) resolve()
      }
      this.#onProgress()
    })
    await Promise.race([delivered, deadline])
    this.#native.dispose()
  }

  #onReady(): void {
    for (const event of this.#native.poll()) this.#onEvent(event)
    this.#onProgress?.()
  }

  #onEvent(event: ServerEvent): void {
    const { connection } = event
    if (event.type === 'request') {
      const client = new Client(this.#native, connection)
      this.#clients.set(connection, client)
      void dispatch(this.#methods, event.body, client).then((reply) => this.#reply(connection, reply))
    } else if (event.type === 'tooLarge') {
      const message = `Request too large: the limit is ${this.#requestBytes} bytes`
      this.#reply(connection, errorReply(null, new ArfError('INVALID_REQUEST', message, { limit: this.#requestBytes })))
    } else if (event.type === 'malformed') {
      this.#reply(connection, errorReply(null, new ArfError('PARSE_ERROR', `Malformed HTTP request: ${event.cause}`)))
    } else if (event.type === 'drained') {
      this.#clients.get(connection)?.catchUp()
    } else {
      const client = this.#clients.get(connection)
      client?.part()
      client?.onLeft?.()
    }
  }

  #reply(connection: number, body: string): void {
    this.#clients.get(connection)?.part()
    this.#clients.delete(connection)
    this.#native.reply(connection, body)
    this.#onProgress?.()
  }
}
