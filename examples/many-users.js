// A service that gives each user an R of their own, whose variables outlast the service even if it is killed.
// Usage: node examples/many-users.js FOLDER [PORT]
//   curl -T sales.csv localhost:8080/ann/upload
//   curl -d 'd <- read.csv("upload.csv"); nrow(d)' localhost:8080/ann/eval
import { mkdirSync } from 'node:fs'
import { createServer } from 'node:http'
import { resolve } from 'node:path'
import { buffer } from 'node:stream/consumers'

import { createPool } from 'arf'

const [folder, port = 8080] = process.argv.slice(2)
if (!folder) throw new Error("Name the folder for the users' data")

const template = resolve(folder, 'template')
mkdirSync(template, { recursive: true })
const sandbox = { isolate: true, net: false }
const pool = createPool({ cwd: template, sandbox, maxMemory: 2 ** 30, recover: true, setup: 'library(splines)' })
const sessions = new Map()

async function open(user) {
  const cwd = resolve(folder, 'files', user)
  mkdirSync(cwd, { recursive: true })
  // The kept file is outside the user's folder, where their code can't reach it.
  const r = await pool.acquire({ cwd, keep: resolve(folder, 'kept', user) })
  for (const lost of r.lost) console.error(`${user} has lost ${lost}`)
  return r
}

async function answer(user, action, body) {
  if (!sessions.has(user)) sessions.set(user, open(user))
  const opening = sessions.get(user)
  const r = await opening.catch((error) => (sessions.delete(user), Promise.reject(error)))
  try {
    // R writes the file, since the user's code may have put a link in its place.
    if (action === 'upload') return await r.call('writeBin', [body, 'upload.csv']).then(() => 'Saved\n')
    const { outputs } = await r.eval(body.toString(), { timeout: 60_000 })
    return outputs.map(({ text = '' }) => text).join('')
  } catch (error) {
    // After quit(), the user's next request resumes what was kept.
    if (error.workspace === 'gone' && sessions.get(user) === opening) await r.close().then(() => sessions.delete(user))
    throw error
  }
}

const server = createServer(async (request, response) => {
  // A real service takes the user from its login, and limits the size of the body.
  const [, user, action] = /^\/([a-z\d]{1,40})\/(upload|eval)$/.exec(request.url) ?? []
  if (!user) return response.writeHead(404).end()
  try {
    response.end(await answer(user, action, await buffer(request)))
  } catch (error) {
    response.writeHead(400).end(`${error.code}: ${error.message}\n`)
  }
})
server.listen(port, '127.0.0.1', () => console.log(`Listening on port ${server.address().port}`))

process.once('SIGTERM', async () => {
  server.close()
  await Promise.allSettled([...sessions.values()].map(async (opening) => (await opening).close()))
  await pool.close()
})
