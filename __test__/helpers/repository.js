import { execFileSync } from 'node:child_process'
import { appendFileSync, copyFileSync, mkdirSync, readFileSync, statSync } from 'node:fs'
import { createServer } from 'node:https'
import { gzipSync } from 'node:zlib'

import { serve } from './sandbox.js'

const HOSTS = [
  'cloud.r-project.org',
  'bioconductor.org',
  'cran.r-pkg.org',
  'crandb.r-pkg.org',
  'packagemanager.posit.co',
]
export const CRAN = 'cloud.r-project.org'

/**
 * Stands in for the package hosts, so that R keeps its default addresses and reaches no real host. It is a proxy on
 * loopback, with a certificate that the scratch folder's programs trust. It serves the files in `hosts/HOST`.
 */
export async function servePackageHosts(t, scratch) {
  const [key, cert] = [scratch.path('key.pem'), scratch.path('cert.pem')]
  const names = ['-subj', '/CN=test', '-addext', `subjectAltName=${HOSTS.map((host) => `DNS:${host}`).join(',')}`]
  execFileSync('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', ...names, '-keyout', key, '-out', cert], {
    stdio: 'ignore',
  })
  const fetched = []
  const answer = ({ url, headers }, response) => {
    const name = headers.host + new URL(url, 'http://host').pathname
    const path = scratch.path('hosts', name)
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return response.writeHead(404).end()
    fetched.push(name)
    response.end(readFileSync(path))
  }
  const site = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, answer)
  const { server, port } = await serve(t, answer)
  server.on('connect', (_, socket) => {
    socket.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n')
    site.emit('connection', socket)
    t.teardown(() => socket.destroy())
  })
  const proxy = `http://127.0.0.1:${port}`
  Object.assign(scratch.env, { http_proxy: proxy, https_proxy: proxy, CURL_CA_BUNDLE: cert, SSL_CERT_FILE: cert })
  return { fetched }
}

/** Adds a package to a repository of `servePackageHosts`. It exports one function of its own name, which gives its version. */
export function publish(scratch, name, { repository = CRAN, ...given } = {}) {
  const fields = { Package: name, Version: '1.0', License: 'MIT', NeedsCompilation: 'no', ...given }
  const about = { Title: name, Description: name, ...(repository === CRAN && { Repository: 'CRAN' }) }
  scratch.write(`sources/${name}/DESCRIPTION`, toRecord({ ...fields, ...about }))
  scratch.write(`sources/${name}/NAMESPACE`, `export(${name})\n${fields.Imports ? `import(${fields.Imports})\n` : ''}`)
  scratch.write(`sources/${name}/R/code.R`, `${name} <- function() "${name} ${fields.Version}"\n`)
  execFileSync('tar', ['czf', addToIndex(scratch, repository, fields), '-C', scratch.path('sources'), name])
}

/** Adds the source of the stack's renv, which a fresh clone installs before anything else. */
export function publishRenv(scratch) {
  const renv = `${process.env.ARF_TEST_R_HOME}/library/renv`
  const [, Version] = /^Version: (.*)/m.exec(readFileSync(`${renv}/DESCRIPTION`, 'utf8'))
  const tarball = addToIndex(scratch, CRAN, { Package: 'renv', Version })
  copyFileSync(`${renv}/repos/src/contrib/renv_${Version}.tar.gz`, tarball)
}

/** Returns the path that the package's tarball must have. */
function addToIndex(scratch, repository, fields) {
  const folder = `hosts/${repository}/src/contrib`
  mkdirSync(scratch.path(folder), { recursive: true })
  appendFileSync(scratch.path(folder, 'PACKAGES'), `${toRecord(fields)}\n`)
  scratch.write(`${folder}/PACKAGES.gz`, gzipSync(readFileSync(scratch.path(folder, 'PACKAGES'))))
  return scratch.path(folder, `${fields.Package}_${fields.Version}.tar.gz`)
}

function toRecord(fields) {
  return Object.entries(fields)
    .map(([name, value]) => `${name}: ${value}\n`)
    .join('')
}
