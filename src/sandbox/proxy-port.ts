import { once } from 'node:events'
import type { Server } from 'node:http'
import { type AddressInfo, createServer, type Socket } from 'node:net'

import { ignoreErrors } from '../debug.js'
import type { ProxyOptions } from './proxy.js'

export interface ProxyPort {
  port: number
  close(): void
}

/** Listens for the proxy, whose code is loaded only if R ever connects. */
export async function openProxyPort(options: ProxyOptions): Promise<ProxyPort> {
  const clients = new Set<Socket>()
  let proxy: Promise<Server> | undefined
  const listener = createServer({ allowHalfOpen: true }, (client) => {
    clients.add(ignoreErrors(client, 'a connection to the proxy').on('close', () => clients.delete(client)))
    proxy ??= import('./proxy.js').then(({ createProxy }) => createProxy(options))
    void proxy.then((server) => server.emit('connection', client))
  })
  // In a worker of Node's cluster module, the port would otherwise be shared with the other workers' sandboxes.
  await once(listener.unref().listen({ port: 0, host: '127.0.0.1', exclusive: true }), 'listening')
  return {
    port: (listener.address() as AddressInfo).port,
    close() {
      listener.close()
      for (const client of clients) client.destroy()
    },
  }
}
