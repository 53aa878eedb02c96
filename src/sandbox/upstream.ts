// The way from arf's proxy to a host, which is through the user's own proxy if they have one, as in many companies.
import { lookup } from 'node:dns/promises'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { type ClientRequest, type IncomingMessage, request, type RequestOptions } from 'node:http'
import { connect, isIP } from 'node:net'
import type { Duplex } from 'node:stream'

import type * as Socks from 'socks'

import { attempt } from '../attempt.js'
import { packageRequire } from '../native/installation.js'
import { isInRange, showHost } from './hosts.js'

/** The schemes that curl knows, and so R. With `a` or `h` the proxy looks up the host's name. */
const SOCKS: Record<string, { type: 4 | 5; looksUp: boolean } | undefined> = {
  socks: { type: 4, looksUp: false },
  socks4: { type: 4, looksUp: false },
  socks4a: { type: 4, looksUp: true },
  socks5: { type: 5, looksUp: false },
  socks5h: { type: 5, looksUp: true },
}
/** Node trusts only its own list, and a company's authority is in the system's or in a file that one of these names. */
const CERTIFICATE_VARIABLES = ['CURL_CA_BUNDLE', 'SSL_CERT_FILE', 'NODE_EXTRA_CA_CERTS']
const SYSTEM_CERTIFICATES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/cert.pem',
]

/** Its message is for the user, and holds no password. */
export class UpstreamError extends Error {}

interface Upstream {
  /** The variable that names it. */
  variable: string
  scheme: string
  host: string
  port: number
  user: string
  password: string
}

/** Opens a connection that carries any bytes to the host. */
export async function openTunnel(name: string, port: number, env: NodeJS.ProcessEnv): Promise<Duplex> {
  const upstream = findUpstream('https', name, env)
  if (!upstream || SOCKS[upstream.scheme]) return reach(name, port, upstream)
  const target = showHost(name, port)
  const asking = await ask(upstream, { method: 'CONNECT', path: target, headers: { host: target } }, env)
  const answered = blaming(upstream, once(asking.end(), 'connect'))
  const [reply, socket, head] = (await answered) as [IncomingMessage, Duplex, Buffer]
  socket.unshift(head)
  if (reply.statusCode === 200) return socket
  socket.destroy()
  assertSignedIn(upstream, reply)
  throw failure(upstream, `answered ${reply.statusCode} when asked for ${target}`)
}

/** Passes on a request in plain HTTP. `send` gives it its body. */
export async function passOn(
  { url, name, port }: { url: URL; name: string; port: number },
  { method, headers }: Pick<IncomingMessage, 'method' | 'headers'>,
  env: NodeJS.ProcessEnv,
  send: (outgoing: ClientRequest) => void,
): Promise<IncomingMessage> {
  const replyTo = async (outgoing: ClientRequest) => {
    const replied = once(outgoing, 'response')
    send(outgoing)
    return (await replied)[0] as IncomingMessage
  }
  const upstream = findUpstream('http', name, env)
  const path = url.pathname + url.search
  if (!upstream || SOCKS[upstream.scheme]) {
    const socket = await reach(name, port, upstream)
    return replyTo(request({ method, path, headers, createConnection: () => socket }))
  }
  const reply = await blaming(upstream, replyTo(await ask(upstream, { method, path: url.origin + path, headers }, env)))
  assertSignedIn(upstream, reply)
  return reply
}

async function reach(name: string, port: number, upstream: Upstream | undefined): Promise<Duplex> {
  const socks = upstream && SOCKS[upstream.scheme]
  if (!socks) {
    const socket = connect(port, name)
    await once(socket, 'connect')
    return socket
  }
  const { SocksClient } = packageRequire()('socks') as typeof Socks
  const host = socks.looksUp ? name : (await lookup(name, socks.type === 4 ? 4 : 0)).address
  const { user: userId, password } = upstream
  const proxy = { host: upstream.host, port: upstream.port, type: socks.type, userId, password }
  const connecting = SocksClient.createConnection({ command: 'connect', proxy, destination: { host, port } })
  return (await blaming(upstream, connecting)).socket
}

/** Begins a request to an HTTP or HTTPS proxy. */
async function ask(upstream: Upstream, given: RequestOptions, env: NodeJS.ProcessEnv): Promise<ClientRequest> {
  const { scheme, host, port, user, password } = upstream
  const credentials = Buffer.from(`${user}:${password}`).toString('base64')
  const headers = { ...given.headers, ...(user && { 'proxy-authorization': `Basic ${credentials}` }) }
  const options = { ...given, host, port, headers, agent: false }
  if (scheme === 'http') return request(options)

  const [https, { rootCertificates }] = await Promise.all([import('node:https'), import('node:tls')])
  const files = [...CERTIFICATE_VARIABLES.flatMap((variable) => env[variable] || []), ...SYSTEM_CERTIFICATES]
  const ca = [...rootCertificates, ...files.flatMap((path) => attempt(() => readFileSync(path, 'utf8')) ?? [])]
  // Node would check the proxy's certificate against the `Host` header, which names the site.
  return https.request({ ...options, ca, servername: isIP(host) ? '' : host })
}

function assertSignedIn(upstream: Upstream, reply: IncomingMessage): void {
  if (reply.statusCode !== 407) return
  reply.destroy()
  const { variable, scheme, host, port, user } = upstream
  const offers = reply.headers['proxy-authenticate'] ?? 'Basic'
  if (!/\bbasic\b/i.test(offers))
    throw failure(
      upstream,
      "wants a kind of sign-in that arf lacks, such as NTLM or Kerberos (HTTP 407). Use a local relay that signs in, such as px, or let R reach the proxy itself by allowing the host '*'",
    )
  if (user) throw failure(upstream, `refused the user name and password in ${variable} (HTTP 407)`)
  const setting = `${variable}=${scheme}://USER:PASSWORD@${showHost(host, port)}`
  throw failure(
    upstream,
    `wants a user name and password (HTTP 407). Put ${setting} in ~/.Renviron, and start arf again`,
  )
}

function blaming<Value>(upstream: Upstream, work: Promise<Value>): Promise<Value> {
  return work.catch((error: NodeJS.ErrnoException) => {
    throw failure(upstream, `could not be used: ${error.message.trim() || error.code}`)
  })
}

function failure({ variable, host, port }: Upstream, what: string): UpstreamError {
  return new UpstreamError(`The proxy that ${variable} names, ${showHost(host, port)}, ${what}.`)
}

/** Reads the variables as curl does. */
function findUpstream(forScheme: 'http' | 'https', name: string, env: NodeJS.ProcessEnv): Upstream | undefined {
  const variables = [`${forScheme}_proxy`, 'all_proxy'].flatMap((variable) => [variable, variable.toUpperCase()])
  const variable = variables.find((each) => env[each])
  const exemptions = (env.no_proxy || env.NO_PROXY || '').split(/[\s,]+/)
  if (!variable || exemptions.some((rule) => exempts(rule.toLowerCase(), name))) return undefined

  const [, given = 'http', rest] = /^(?:(\w+):\/\/)?(.*)$/s.exec(env[variable] ?? '') ?? []
  const scheme = given.toLowerCase()
  // A URL would drop the port 80 if its scheme were `http`.
  const url = attempt(() => new URL(`proxy://${rest}`))
  if (!url?.hostname || !['http', 'https', ...Object.keys(SOCKS)].includes(scheme))
    throw new UpstreamError(`${variable} is not the URL of an HTTP, HTTPS or SOCKS proxy.`)
  const decode = (text: string) => attempt(() => decodeURIComponent(text)) ?? text
  const [host, port] = [url.hostname.replace(/^\[|\]$/g, ''), Number(url.port || (scheme === 'https' ? 443 : 1080))]
  return { variable, scheme, host, port, user: decode(url.username), password: decode(url.password) }
}

/** A rule is `*`, a domain with its subdomains, an address, or a range such as `10.0.0.0/8`. */
function exempts(rule: string, name: string): boolean {
  if (rule.includes('/')) return isInRange(name, rule)
  return rule === '*' || `.${name}`.endsWith(`.${rule.replace(/^\./, '')}`)
}
