import { lstatSync, mkdirSync } from 'node:fs'
import { dirname } from 'node:path'

import { attempt } from '../attempt.js'
import type { KeptFile } from '../discovery/keeper.js'
import { defaultSocketPath, remakeSocketFolder, removeOwnFolder } from '../discovery/socket-path.js'
import type { Listener } from './listener.js'

interface Options {
  /** The path that the user chose, if they chose one. */
  bind: string | undefined
  listen(path: string): Listener
  onMove(path: string, reason: string): void
}

/** Where a session's socket is. If it can't be made again in the same place, it moves to a default path. */
export class SocketFile implements KeptFile {
  readonly name = 'socket'
  readonly listener: Listener
  readonly #onMove: Options['onMove']
  /** The socket returns here as soon as it can, since the clients that were given this path know no other. */
  #chosenPath: string | undefined
  /** The default path, while that is where the socket is. */
  #defaultPath: string | undefined
  #path: string

  constructor({ bind, listen, onMove }: Options) {
    this.#onMove = onMove
    this.#chosenPath = bind
    this.#path = bind ?? (this.#defaultPath = defaultSocketPath())
    try {
      this.listener = listen(this.#path)
    } catch (error) {
      this.#leaveDefaultPath()
      throw error
    }
  }

  get path(): string {
    return this.#path
  }

  get paths(): string[] {
    // On Windows the socket is a named pipe, which is in no folder and can't be deleted.
    if (process.platform === 'win32') return []
    return this.#chosenPath === undefined ? [this.#path] : [this.#path, this.#chosenPath]
  }

  isInPlace(): boolean {
    return this.listener.isReachable && this.#path === (this.#chosenPath ?? this.#path)
  }

  restore(): void {
    let cause = ''
    for (const listen of [() => this.#listenAtChosenPath(), () => this.#listenAtDefaultPath()]) {
      try {
        listen()
      } catch (error) {
        cause = (error as Error).message
      }
      if (this.listener.isReachable) return
    }
    this.#move(cause)
  }

  /** Removes the socket. Connections that are open go on. */
  remove(): void {
    this.listener.stopListening()
    this.#leaveDefaultPath()
  }

  #listenAtChosenPath(): void {
    const path = this.#chosenPath
    if (path === undefined) return
    try {
      mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
      this.listener.listenAt(path)
    } catch (error) {
      // If another file is at the path, we give the path up for good. Taking it back after another server has left
      // would send that server's clients to this workspace.
      if (attempt(() => lstatSync(path))) this.#chosenPath = undefined
      throw error
    }
    if (this.#path === path) return
    this.#leaveDefaultPath()
    this.#path = path
    this.#onMove(path, 'its folder is back')
  }

  #listenAtDefaultPath(): void {
    if (this.#defaultPath === undefined) return
    remakeSocketFolder(this.#defaultPath)
    this.listener.listenAt(this.#defaultPath)
  }

  #move(cause: string): void {
    const path = defaultSocketPath(this.#path)
    try {
      this.listener.listenAt(path)
    } catch (error) {
      removeOwnFolder(path)
      throw error
    }
    const reason = `${this.#path} was deleted and cannot be made again: ${cause}`
    this.#leaveDefaultPath()
    this.#path = this.#defaultPath = path
    this.#onMove(path, reason)
  }

  #leaveDefaultPath(): void {
    if (this.#defaultPath !== undefined) removeOwnFolder(this.#defaultPath)
    this.#defaultPath = undefined
  }
}
