import { BlockList, isIP } from 'node:net'

import { attempt } from '../attempt.js'
import { ArfError } from '../protocol/errors.js'

export interface Host {
  /** In lower case. An IPv6 address has no brackets, and `*.` at the start stands for any subdomain. */
  name: string
  /** Without one, any port. */
  port?: number
}

/**
 * CRAN, Bioconductor and Posit's public package manager. No one else can receive data at these. That rules out the shared
 * storage service to which Bioconductor sends on the downloads of its older releases.
 */
export const PACKAGE_HOSTS = [
  'bioconductor.org',
  'www.bioconductor.org',
  'cloud.r-project.org',
  'cran.r-project.org',
  'cran.rstudio.com',
  // pak and renv get the older versions and the system requirements of CRAN's packages from these two.
  'cran.r-pkg.org',
  'crandb.r-pkg.org',
  'p3m.dev',
  'packagemanager.posit.co',
  'packagemanager.rstudio.com',
  // The package manager sends downloads on to this host.
  'rspm-sync.rstudio.com',
]

const HOST_AND_PORT = /^(\*\.)?(\[[\da-f:.]+\]|[^\s,:/@?#*\\[\]]+)(?::(\d{1,5}))?$/i

/** Returns undefined unless the text is `HOST` or `HOST:PORT`. */
export function readHost(text: string): Host | undefined {
  const [, wildcard = '', host, digits] = HOST_AND_PORT.exec(text) ?? []
  const port = digits === undefined ? undefined : Number(digits)
  if (!host || !URL.canParse(`http://${host}`) || port === 0 || Number(port) > 65_535) return undefined
  return { name: wildcard + new URL(`http://${host}`).hostname.replace(/^\[|\]$|\.$/g, ''), port }
}

/** Returns undefined if the whole network is allowed. */
export function readAllowedHosts(texts: readonly string[]): Host[] | undefined {
  const hosts = texts.map((text) => {
    const host = text === '*' ? undefined : readHost(text)
    if (host || text === '*') return host
    throw new ArfError('INVALID_PARAMS', `${JSON.stringify(text)} is not HOST, HOST:PORT, *.DOMAIN or *`)
  })
  return hosts.every((host) => host !== undefined) ? hosts : undefined
}

export function isAllowed(name: string, port: number, allowed: readonly Host[]): boolean {
  const usual = ['localhost', '127.0.0.1', '::1']
  const matches = (rule: string) =>
    rule === name ||
    (rule.startsWith('*.') && name.endsWith(rule.slice(1))) ||
    (usual.includes(rule) && usual.includes(name))
  return allowed.some((rule) => matches(rule.name) && (rule.port ?? port) === port)
}

/** Whether a host is an address in a range such as `10.0.0.0/8`. An IPv4 address counts in its IPv6 form too. */
export function isInRange(name: string, range: string): boolean {
  const familyOf = (address: string) => (isIP(address) === 6 ? 'ipv6' : 'ipv4')
  const [[start = '', bits], list] = [range.split('/'), new BlockList()]
  attempt(() => list.addSubnet(start, Number(bits), familyOf(start)))
  return list.check(name, familyOf(name))
}

export function showHost(name: string, port: number): string {
  return `${name.includes(':') ? `[${name}]` : name}:${port}`
}
