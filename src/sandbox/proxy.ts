// The HTTP proxy through which R reaches package hosts, and the other hosts that are allowed.
import { once } from 'node:events'
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http'
import { type Duplex, finished } from 'node:stream'
import { pipeline } from 'node:stream/promises'

import { ignoreErrors, logIgnored } from '../debug.js'
import { type Host, isAllowed, readHost, showHost } from './hosts.js'
import { readServerName } from './server-name.js'
import { openTunnel, passOn, UpstreamError } from './upstream.js'

export interface ProxyOptions {
  /** It is read for each request, so it may grow. */
  allowed: readonly Host[]
  /** These can be reached on the web's own ports without being in `allowed`. */
  packageHosts: string[]
  /** The owner's own variables, which may name a proxy that it has to go through itself. */
  env: NodeJS.ProcessEnv
  onRefusal(host: string): void
  /** Says why an allowed host was not reached. R's own message would name only the status 502. */
  onFailure(sentence: string): void
}

/** The server doesn't listen. It is given its connections. */
export function createProxy(options: ProxyOptions): Server {
  const server = createServer({ requestTimeout: 0 }, (incoming, response) => {
    forward(incoming, response, options).catch((error: unknown) => {
      // Node reads some replies that it refuses to write, such as one with the status 99.
      logIgnored('passing on a reply through the proxy', error)
      response.destroy()
    })
  })
  return server.on('connect', (incoming: IncomingMessage, client: Duplex, head: Buffer) => {
    ignoreErrors(client, "a tunnel's connection to R")
    tunnel(incoming.url ?? '', client, head, options).catch((error: unknown) => {
      logIgnored('opening a tunnel', error)
      client.destroy()
    })
  })
}

async function forward(incoming: IncomingMessage, response: ServerResponse, options: ProxyOptions): Promise<void> {
  const url = URL.canParse(incoming.url ?? '') ? new URL(incoming.url ?? '') : undefined
  const { name, port = 80 } = (url?.protocol === 'http:' && readHost(url.host)) || {}
  if (!url || !name) return void response.writeHead(400).end()
  if (!isAllowed(name, port, options.allowed) && !(port === 80 && options.packageHosts.includes(name))) {
    options.onRefusal(showHost(name, port))
    return void response.writeHead(403).end(`arf's sandbox does not allow ${showHost(name, port)}\n`)
  }

  const { 'proxy-connection': _, 'proxy-authorization': __, ...given } = incoming.headers
  // One address can serve many sites, and this header chooses among them.
  const request = { method: incoming.method, headers: { ...given, host: url.host } }
  const reply = await passOn({ url, name, port }, request, options.env, (outgoing) => {
    finished(response, () => outgoing.destroy())
    incoming.pipe(ignoreErrors(outgoing, 'a request through the proxy'))
  }).catch((error: Error) => void (response.destroyed || options.onFailure(describe(error, name, port))))
  if (!reply) return void response.writeHead(502).end()
  await pipeline(reply, response.writeHead(reply.statusCode ?? 502, reply.rawHeaders))
}

async function tunnel(target: string, client: Duplex, head: Buffer, options: ProxyOptions): Promise<void> {
  const { name, port } = readHost(target) ?? {}
  if (!name || !port) return void client.end('HTTP/1.1 400 Bad Request\r\n\r\n')
  const isNamed = isAllowed(name, port, options.allowed)
  if (!isNamed && !(port === 443 && options.packageHosts.includes(name))) {
    options.onRefusal(showHost(name, port))
    return void client.end('HTTP/1.1 403 Forbidden\r\n\r\n')
  }

  const remote = await openTunnel(name, port, options.env).catch(
    (error: Error) => void (client.destroyed || options.onFailure(describe(error, name, port))),
  )
  if (!remote) return void client.end('HTTP/1.1 502 Bad Gateway\r\n\r\n')
  remote.on('error', (error) => {
    logIgnored("a tunnel's connection to its host", error)
    client.destroy()
  })
  client.on('close', () => remote.destroy())
  if (client.destroyed) return void remote.destroy()
  client.write('HTTP/1.1 200 Connection Established\r\n\r\n')
  // The package hosts share their addresses with any customer of their CDN, which goes by the name in the TLS greeting.
  let asked = isNamed ? name : readServerName(head)
  while (asked === undefined) {
    await once(client, 'readable')
    head = Buffer.concat([head, (client.read() as Buffer | null) ?? Buffer.alloc(0)])
    asked = readServerName(head)
  }
  if (asked !== name) {
    const other = readHost(asked)
    if (other) options.onRefusal(showHost(other.name, port))
    return void client.destroy()
  }
  remote.write(head)
  client.pipe(remote).pipe(client)
}

function describe(error: NodeJS.ErrnoException, name: string, port: number): string {
  if (error instanceof UpstreamError) return error.message
  return `The sandbox allows ${showHost(name, port)}, but could not reach it (${error.code ?? error.message}).`
}
