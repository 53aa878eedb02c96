// Runs the examples of the getting-started guide, in a project that has arf installed. It needs no shell and no sandbox.
import assert from 'node:assert/strict'
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { createInterface } from 'node:readline'

const guide = readFileSync('node_modules/arf/docs/getting-started.md', 'utf8')
const block = (language) => new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\`$`, 'ms').exec(guide)[1]
const bin = resolve('node_modules/arf/bin/arf.cjs')
const home = resolve('home')
const env = { ...process.env, HOME: home, USERPROFILE: home, APPDATA: home, LOCALAPPDATA: home }
const node = (...args) => execFileSync(process.execPath, args, { env, encoding: 'utf8', stdio: 'pipe' })

function start(...args) {
  const child = spawn(process.execPath, [bin, ...args], { env, stdio: ['pipe', 'pipe', 'ignore'], windowsHide: true })
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]()
  return { child, next: async () => JSON.parse((await lines.next()).value) }
}

writeFileSync('fit.mjs', block('js'))
assert.equal(node('fit.mjs'), '[1] 3\n2\n')

for (const [, code, file] of guide.matchAll(/^echo '(.*)' > (.*)$/gm)) writeFileSync(file, `${code}\n`)
const headless = start('headless', '--json')
assert.equal((await headless.next()).history_runtime.state, 'persistent')
const printed = [...guide.matchAll(/^arf (ipc run .*)$/gm)].map(([, command]) => node(bin, ...command.split(' ')))
assert.deepEqual([printed.join(''), existsSync('plots/fit-001.png')], ['The model is sound\n', true])
node(bin, 'ipc', 'shutdown', '--force')

const mcp = start('mcp', '--no-sandbox')
const send = (message) => mcp.child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`)
const ask = async (method, params) => (send({ id: method, method, params }), (await mcp.next()).result)
await ask('initialize', {
  protocolVersion: '2025-06-18',
  capabilities: {},
  clientInfo: { name: 'check', version: '1' },
})
send({ method: 'notifications/initialized' })
// The reply to an undo goes on to say what it did to files, which depends on the sandbox.
for (const [, name, code, firstLine] of block('mcp').matchAll(/^> (r_\w+) ?(.*)\n(.*)/gm))
  assert.equal((await ask('tools/call', { name, arguments: { code } })).content[0].text.split('\n')[0], firstLine)
mcp.child.stdin.end()
await once(mcp.child, 'exit')
console.log(`The guide's examples ran on ${process.platform} ${process.arch}`)
