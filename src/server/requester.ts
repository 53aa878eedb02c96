import type * as z from 'zod'

import { processIdentity } from '../discovery/processes.js'
import type { clientParams } from '../protocol/params.js'
import type { Requester } from './admission.js'
import type { Peer } from './dispatch.js'

export function readRequester(
  { client, client_key, wait_for_blank_line }: z.output<typeof clientParams>,
  peer: Peer,
): Requester {
  return {
    author: client ? { by: 'client', client } : { by: 'client' },
    // The two kinds can't be equal, so no key can pass for another process.
    identify() {
      if (client_key) return `key ${client_key}`
      const { pid } = peer
      return pid === undefined ? undefined : `process ${pid} ${processIdentity(pid)}`
    },
    waitsWhileTyping: wait_for_blank_line === true,
  }
}
