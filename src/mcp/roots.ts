import { realpathSync, statSync } from 'node:fs'
import { isAbsolute } from 'node:path'
import { fileURLToPath } from 'node:url'

import {
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  inputRequired,
  type InputRequiredResult,
  type McpServer,
  type ServerContext,
} from '@modelcontextprotocol/server'
import * as z from 'zod'

import { attempt } from '../attempt.js'

/** Some versions of Cursor declare roots and never answer for them. */
const ANSWER_MS = 5000
/** The SDK's own schema refuses the whole list if one root is not a `file:` URL. */
const rootList = z.object({ roots: z.array(z.object({ uri: z.string() })) })

/** Learns which folders the client has open, before the first tool call and again after the client says that they changed. */
export class Roots {
  readonly #server: McpServer['server']
  readonly #onFolders: (folders: string[]) => void
  #folders: string[] = []
  #learning: Promise<void> | undefined

  constructor({ server }: McpServer, onFolders: (folders: string[]) => void) {
    this.#server = server
    this.#onFolders = onFolders
    // Calls that are already waiting for an answer must stay ahead of those that wait for the next.
    server.setNotificationHandler('notifications/roots/list_changed', () => {
      this.#learning &&= this.#learning.then(() => this.#ask())
    })
  }

  /**
   * Calls go on in the order in which they came. From protocol 2026-07-28 a server can't send requests, so this may
   * resolve with a question. The tool must return that, and the client then makes the call again with the answer.
   */
  async learn({ mcpReq: { envelope, inputResponses } }: ServerContext): Promise<InputRequiredResult | void> {
    const capabilities = (envelope as Record<string, ClientCapabilities> | undefined)?.[CLIENT_CAPABILITIES_META_KEY]
    if (!this.#learning && capabilities?.roots && !inputResponses)
      return inputRequired({ inputRequests: { roots: inputRequired.listRoots() } })
    await (this.#learning ??= capabilities ? Promise.resolve(this.#take(inputResponses?.roots)) : this.#ask())
  }

  async #ask(): Promise<void> {
    if (!this.#server.getClientCapabilities()?.roots) return this.#take(undefined)
    const answer = await this.#server
      .request({ method: 'roots/list' }, rootList, { timeout: ANSWER_MS })
      .catch(
        ({ message }: Error) => void process.stderr.write(`Warning: the client did not list its roots: ${message}\n`),
      )
    this.#take(answer)
  }

  /** Without an answer, the last one stands. */
  #take(answer: unknown): void {
    this.#folders = rootList.safeParse(answer).data?.roots.flatMap(({ uri }) => localFolder(uri) ?? []) ?? this.#folders
    this.#onFolders(this.#folders)
  }
}

/** A root can also be a file, or be on another machine. */
function localFolder(uri: string): string | undefined {
  return attempt(() => {
    const path = realpathSync(isAbsolute(uri) ? uri : fileURLToPath(uri))
    return statSync(path).isDirectory() ? path : undefined
  }, "finding a root's folder")
}
