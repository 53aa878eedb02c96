// A company's proxy stands between arf and the hosts. Each proxy here answers for every host itself, so none is reached.
import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer as createHttpServer } from 'node:http'
import { createServer as createHttpsServer } from 'node:https'
import { createServer } from 'node:net'

import { startSession } from 'arf'

import { Scratch } from '../helpers/scratch.js'
import { placedIn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const SIGNED_IN = `Basic ${btoa('me:a@b')}`

/** Returns a site at `data.invalid`, and the functions that put a proxy in front of it and start R behind that. */
function setUp(t) {
  const scratch = new Scratch(t)
  const [keyFile, certFile] = [scratch.path('key.pem'), scratch.path('cert.pem')]
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext'.split(' ')
  const names = 'subjectAltName=DNS:data.invalid,IP:127.0.0.1'
  execFileSync('openssl', [...request, names, '-keyout', keyFile, '-out', certFile], { stdio: 'ignore' })
  const tls = { key: readFileSync(keyFile), cert: readFileSync(certFile) }
  const answer = (_, response) => response.end('served\n')
  const sites = { 80: createHttpServer(answer), 443: createHttpsServer(tls, answer) }

  const listen = async (server) => {
    server.on('connection', (socket) => t.teardown(() => socket.destroy()))
    await once(server.listen(0, '127.0.0.1'), 'listening')
    t.teardown(() => server.close())
    return `127.0.0.1:${server.address().port}`
  }
  const httpProxy = (server, challenge = 'Basic realm="company"') => {
    const isSignedIn = ({ headers }) => headers['proxy-authorization'] === SIGNED_IN
    server.on('request', (asked, response) =>
      isSignedIn(asked) ? answer(asked, response) : response.writeHead(407, { 'proxy-authenticate': challenge }).end(),
    )
    server.on('connect', (asked, socket) => {
      socket.on('error', () => {})
      if (!isSignedIn(asked)) return socket.end(`HTTP/1.1 407 Who\r\nProxy-Authenticate: ${challenge}\r\n\r\n`)
      socket.write('HTTP/1.1 200 OK\r\n\r\n')
      sites[443].emit('connection', socket)
    })
    return listen(server)
  }
  /** Resolves with what R gets for an `http` and an `https` address: the page, or the error. */
  const download = async (env) => {
    const place = placedIn(scratch)
    const sandbox = { net: ['data.invalid'] }
    const r = await startSession({ ...place, env: { ...place.env, CURL_CA_BUNDLE: certFile, ...env }, sandbox })
    const get = (scheme) =>
      r.eval(`download.file("${scheme}://data.invalid/a", "a", quiet = TRUE); cat(readLines("a"))`).then(
        ({ stdout }) => stdout,
        ({ message }) => message,
      )
    const results = [await get('http'), await get('https')]
    await r.close()
    return results
  }
  return { scratch, tls, sites, listen, httpProxy, download }
}

const both = (url) => ({ http_proxy: url, https_proxy: url })

test("a proxy in the site's Renviron is used, and a 407 is named with advice that works", async (t) => {
  const { scratch, httpProxy, download } = setUp(t)
  const address = await httpProxy(createHttpServer())
  const R_ENVIRON = scratch.write('Renviron.site', `http_proxy=${address}\nhttps_proxy="\${http_proxy}"\n`)
  const settings = (await download({ R_ENVIRON })).map((message) => {
    t.regex(message, /wants a user name and password \(HTTP 407\)/)
    return /Put (\S+) in ~\/\.Renviron/.exec(message)[1]
  })
  scratch.write('home/.Renviron', settings.join('\n').replaceAll('USER:PASSWORD', 'me:a%40b'))
  t.deepEqual(await download({ R_ENVIRON }), ['served', 'served'])
})

test('a proxy that fails is named with the cause, and without its password', async (t) => {
  const { httpProxy, listen, download } = setUp(t)
  const [basic, windows] = [await httpProxy(createHttpServer()), await httpProxy(createHttpServer(), 'NTLM')]
  const rude = await listen(createServer((socket) => socket.destroy()))
  const messages = [
    ...(await download({ http_proxy: `me:hunter2@${basic}`, https_proxy: `me:hunter2@${windows}` })),
    ...(await download({ http_proxy: `gopher://me:hunter2@${basic}`, all_proxy: `socks5h://me:hunter2@${rude}` })),
  ]
  t.regex(messages[0], /refused the user name and password in http_proxy \(HTTP 407\)/)
  t.regex(messages[1], /NTLM or Kerberos \(HTTP 407\)/)
  t.regex(messages[2], /http_proxy is not the URL of an HTTP, HTTPS or SOCKS proxy/)
  t.regex(messages[3], /The proxy that all_proxy names, 127.0.0.1:\d+, could not be used/)
  t.notRegex(messages.join(), /hunter2/)
})

test('an HTTPS proxy is spoken to over TLS, if its certificate is trusted', async (t) => {
  const { tls, httpProxy, download } = setUp(t)
  const env = both(`https://me:a%40b@${await httpProxy(createHttpsServer(tls))}`)
  t.deepEqual(await download(env), ['served', 'served'])
  for (const message of await download({ ...env, CURL_CA_BUNDLE: '' })) t.regex(message, /self.signed certificate/)
})

test("a SOCKS proxy is given the password and the host's name", async (t) => {
  const { sites, listen, download } = setUp(t)
  const heard = []
  // RFC 1928 and RFC 1929 have the messages.
  const converse = async (socket) => {
    const exchange = async (reply) => {
      const [bytes] = await once(socket, 'data')
      socket.write(Buffer.from(reply))
      return bytes
    }
    await exchange([5, 2])
    const signIn = await exchange([1, 0])
    const target = await exchange([5, 0, 0, 1, 0, 0, 0, 0, 0, 0])
    heard.push([signIn.toString(), target.subarray(5, -2).toString()])
    sites[target.readUInt16BE(target.length - 2)].emit('connection', socket)
  }
  const address = await listen(createServer((socket) => void converse(socket.on('error', () => {}))))
  t.deepEqual(await download({ ALL_PROXY: `socks5h://me:a%40b@${address}` }), ['served', 'served'])
  t.deepEqual(heard, Array(2).fill(['\x01\x02me\x03a@b', 'data.invalid']))
})
