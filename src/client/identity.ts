import { processIdentity } from '../discovery/processes.js'
import { limits } from '../protocol/limits.js'

/**
 * Says who a command of the CLI speaks for. Each is a new process, so its client is whoever has the same `ARF_CLIENT` or,
 * without that, the program that started it.
 */
export function cliClient(): { client: string; client_key: string } {
  const name = process.env.ARF_CLIENT?.slice(0, limits.clientNameCharacters)
  if (name) return { client: name, client_key: `named ${name}` }
  return { client: 'arf ipc', client_key: `child of ${process.ppid} ${processIdentity(process.ppid)}` }
}
