// The HTTP proxy through which R reaches package hosts, and the other hosts that are allowed.
import { once } from 'node:events'
import { createServer, type IncomingMessage, request, type Server, type ServerResponse } from 'node:http'
import { connect } from 'node:net'
import { type Duplex, pipeline } from 'node:stream'

import { ignoreErrors, logIgnored } from '../debug.js'
import { type Host, isAllowed, readHost, showHost } from './hosts.js'
import { readServerName } from './server-name.js'

export interface ProxyOptions {
  allowed: Host[]
  /** These can be reached on the web's own ports without being in `allowed`. */
  packageHosts: string[]
  /** The owner's own variables, which may name a proxy that it has to go through itself. */
  env: NodeJS.ProcessEnv
  onRefusal(host: string): void
}

interface Upstream {
  host: string
  port: number
  headers: Record<string, string>
}

/** The server doesn't listen. It is given its connections. */
export function createProxy(options: ProxyOptions): Server {
  const server = createServer({ requestTimeout: 0 }, (incoming, response) => forward(incoming, response, options))
  return server.on('connect', (incoming: IncomingMessage, client: Duplex, head: Buffer) => {
    ignoreErrors(client, "a tunnel's connection to R")
    tunnel(incoming.url ?? '', client, head, options).catch((error: unknown) => {
      logIgnored('opening a tunnel', error)
      client.end('HTTP/1.1 502 Bad Gateway\r\n\r\n')
    })
  })
}

function forward(incoming: IncomingMessage, response: ServerResponse, options: ProxyOptions): void {
  const url = URL.canParse(incoming.url ?? '') ? new URL(incoming.url ?? '') : undefined
  const { name, port = 80 } = (url?.protocol === 'http:' && readHost(url.host)) || {}
  if (!url || !name) return void response.writeHead(400).end()
  if (!isAllowed(name, port, options.allowed) && !(port === 80 && options.packageHosts.includes(name))) {
    options.onRefusal(showHost(name, port))
    return void response.writeHead(403).end(`arf's sandbox does not allow ${showHost(name, port)}\n`)
  }

  const upstream = findUpstream('http', name, options.env)
  const { 'proxy-connection': _, 'proxy-authorization': __, ...given } = incoming.headers
  // One address can serve many sites, and this header chooses among them.
  const headers = { ...given, ...upstream?.headers, host: url.host }
  const path = (upstream ? url.origin : '') + url.pathname + url.search
  const outgoing = request({ host: name, port, ...upstream, method: incoming.method, path, headers, agent: false })
  outgoing.on('response', (reply) => {
    try {
      response.writeHead(reply.statusCode ?? 502, reply.rawHeaders)
      pipeline(reply, response, (error) => error && logIgnored('passing on a reply through the proxy', error))
    } catch (error) {
      // Node reads some replies that it refuses to write, such as one with the status 99.
      logIgnored('passing on a reply through the proxy', error)
      response.destroy()
    }
  })
  outgoing.on('error', ({ message }) =>
    response.headersSent ? response.destroy() : response.writeHead(502).end(message),
  )
  response.on('close', () => outgoing.destroy())
  incoming.pipe(outgoing)
}

async function tunnel(target: string, client: Duplex, head: Buffer, options: ProxyOptions): Promise<void> {
  const { name, port } = readHost(target) ?? {}
  if (!name || !port) return void client.end('HTTP/1.1 400 Bad Request\r\n\r\n')
  const isNamed = isAllowed(name, port, options.allowed)
  if (!isNamed && !(port === 443 && options.packageHosts.includes(name))) {
    options.onRefusal(showHost(name, port))
    return void client.end('HTTP/1.1 403 Forbidden\r\n\r\n')
  }

  const remote = await reach(name, port, options.env)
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

async function reach(name: string, port: number, env: NodeJS.ProcessEnv): Promise<Duplex> {
  const upstream = findUpstream('https', name, env)
  if (!upstream) {
    const socket = connect(port, name)
    await once(socket, 'connect')
    return socket
  }
  const asking = request({ ...upstream, method: 'CONNECT', path: showHost(name, port), agent: false }).end()
  const [{ statusCode }, socket, head] = (await once(asking, 'connect')) as [IncomingMessage, Duplex, Buffer]
  socket.unshift(head)
  if (statusCode === 200) return socket
  socket.destroy()
  throw new Error(`the proxy answered ${statusCode}`)
}

/** Reads the variables that curl does, and so R. */
function findUpstream(scheme: 'http' | 'https', name: string, env: NodeJS.ProcessEnv): Upstream | undefined {
  const read = (variable: string) => env[variable] || env[variable.toUpperCase()] || ''
  const isExempt = (domain: string) => domain === '*' || `.${name}`.endsWith(`.${domain.replace(/^\./, '')}`)
  const given = read(`${scheme}_proxy`) || read('all_proxy')
  const text = given.includes('://') ? given : `http://${given}`
  if (
    !URL.canParse(text) ||
    read('no_proxy')
      .split(/[\s,]+/)
      .some(isExempt)
  )
    return undefined
  const { hostname, port, username, password } = new URL(text)
  const credentials = Buffer.from(unescape(`${username}:${password}`), 'latin1').toString('base64')
  const headers: Upstream['headers'] = username ? { 'proxy-authorization': `Basic ${credentials}` } : {}
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || 80), headers }
}
