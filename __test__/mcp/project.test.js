import { mkdirSync, readFileSync, symlinkSync } from 'node:fs'
import { pathToFileURL } from 'node:url'

import { Client } from '@modelcontextprotocol/client'
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'
import { Client as FirstClient } from '@modelcontextprotocol/sdk/client/index.js'
import { ListRootsRequestSchema } from '@modelcontextprotocol/sdk/types.js'

import { rHomeArgs, startHeadless } from '../helpers/headless.js'
import { arfBin, Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const identity = { name: 'test', version: '1' }
const capabilities = { roots: { listChanged: true } }
const rootsOf = (...paths) => ({ roots: paths.map((path) => ({ uri: pathToFileURL(path).href })) })
const secondClient = (options) => (listRoots) => {
  const client = new Client(identity, { capabilities, ...options })
  client.setRequestHandler('roots/list', listRoots)
  return client
}
const clients = {
  'the first SDK': (listRoots) => {
    const client = new FirstClient(identity, { capabilities })
    client.setRequestHandler(ListRootsRequestSchema, listRoots)
    return client
  },
  'the second SDK': secondClient({}),
  'protocol 2026-07-28': secondClient({ versionNegotiation: { mode: { pin: '2026-07-28' } } }),
}
const withRoots = clients['the first SDK']

/** Starts the server in the folder `from`. */
async function start(t, scratch, { from = 'home', flags = [], args = [arfBin, 'mcp', ...flags], client }) {
  client ??= new FirstClient(identity)
  t.teardown(() => client.close())
  const place = { cwd: scratch.path(from), env: scratch.env, stderr: 'ignore' }
  const chooseR = flags.includes('--attach') ? [] : rHomeArgs
  await client.connect(new StdioClientTransport({ command: process.execPath, args: [...args, ...chooseR], ...place }))
  const call = async (name, input = {}) => (await client.callTool({ name, arguments: input })).content[0].text
  const run = (code) => call('r_eval', { code })
  return { client, call, run, folder: () => run('cat(getwd())') }
}

for (const [name, makeClient] of Object.entries(clients)) {
  test(`started in the home folder by ${name}, R reads and writes the client's root`, async (t) => {
    const scratch = new Scratch(t)
    const project = scratch.path('home/my étude #1')
    scratch.write('home/my étude #1/.Rprofile', 'from_profile <- 7\n')
    const { client, run } = await start(t, scratch, { client: makeClient(() => rootsOf(project, scratch.cwd)) })
    t.false(client.getInstructions().includes(scratch.path('home')))
    const [, second] = await Promise.all([run('x <- from_profile'), run('cat(x, file = "out"); x')])
    t.regex(second, /^\[1] 7/)
    t.is(readFileSync(`${project}/out`, 'utf8'), '7')
    for (const outside of ['..', scratch.cwd]) t.regex(await run(`cat(1, file = "${outside}/out")`), /--allow-write/)
  })
}

test('started inside a root, R starts before any call, and only once', async (t) => {
  const scratch = new Scratch(t)
  scratch.write('work/part/.Rprofile', 'cat("x", file = "starts", append = TRUE)\n')
  const client = withRoots(() => rootsOf(scratch.path('run'), scratch.cwd))
  const { folder } = await start(t, scratch, { from: 'work/part', client })
  await waitFor(() => scratch.has('work/part/starts'))
  t.is(await folder(), scratch.path('work/part'))
  t.is(readFileSync(scratch.path('work/part/starts'), 'utf8'), 'x')
})

test("started in a folder of the client's own, R moves to the root, and the model is told", async (t) => {
  const scratch = new Scratch(t)
  scratch.write('app/.Rprofile', 'cat("from the wrong profile\\n")\n')
  scratch.write('app/arf.toml', '')
  const client = withRoots(() => rootsOf(scratch.cwd))
  const { run, folder } = await start(t, scratch, { from: 'app', flags: ['--config', 'arf.toml'], client })
  t.is(await folder(), `[R's working folder is now ${scratch.cwd}.]\n${scratch.cwd}`)
  t.is(await folder(), scratch.cwd)
  t.regex(await run('cat(1, file = "../app/out")'), /--allow-write/)
})

test('new roots leave the workspace alone, and count for the next R', async (t) => {
  const scratch = new Scratch(t)
  let root = scratch.cwd
  const { client, call, run, folder } = await start(t, scratch, { client: withRoots(() => rootsOf(root)) })
  await run('x <- 1')
  mkdirSync((root = scratch.path('other')))
  await client.sendRootsListChanged()
  t.is(await run('cat(x, getwd())'), `1 ${scratch.cwd}`)
  t.true((await call('r_restart')).startsWith(`[R's working folder is now ${root}.]`))
  t.is(await folder(), root)
})

test('roots that are no project are passed over', async (t) => {
  const scratch = new Scratch(t)
  const { roots } = rootsOf('/', scratch.path('home'), scratch.path('missing'), scratch.write('file', ''))
  const others = ['vscode-vfs://github/a/b', 'file://server/share', scratch.cwd].map((uri) => ({ uri }))
  const { folder } = await start(t, scratch, { client: withRoots(() => ({ roots: [...roots, ...others] })) })
  t.is(await folder(), scratch.cwd)
})

for (const [what, listRoots] of Object.entries({
  'has no roots': () => rootsOf(),
  'refuses to list its roots': () => Promise.reject(new Error('Method not found')),
  'never lists its roots': () => new Promise(() => {}),
})) {
  test(`if the client ${what}, R stays where it was started`, async (t) => {
    const scratch = new Scratch(t)
    t.is(await (await start(t, scratch, { from: 'work', client: withRoots(listRoots) })).folder(), scratch.cwd)
  })
}

test('--project comes before the roots, and R cannot move it by changing a link', async (t) => {
  const scratch = new Scratch(t)
  mkdirSync(scratch.path('home/study'))
  symlinkSync('.', scratch.path('home/study/link'))
  const client = withRoots(() => rootsOf(scratch.cwd))
  const { call, run, folder } = await start(t, scratch, { from: 'run', flags: ['--project', '~/study/link'], client })
  t.true(client.getInstructions().includes(scratch.path('home/study')))
  t.regex(await run(`file.remove("link") && file.symlink("${scratch.cwd}", "link")`), /^\[1] TRUE/)
  await call('r_restart')
  t.is(await folder(), scratch.path('home/study'))
})

test('a --project that is missing is an error until it is there', async (t) => {
  const scratch = new Scratch(t)
  const { folder } = await start(t, scratch, { from: 'work', flags: ['--project', 'study'] })
  t.regex(await folder(), /STARTUP_FAILED: the project .*work\/study does not exist/)
  mkdirSync(scratch.path('work/study'))
  t.is(await folder(), scratch.path('work/study'))
  t.like(await scratch.arf(['mcp', '--project', '.', '--pid', '7']), { code: 2 })
})

test("Cursor's entry finds the project, whether or not its variable is filled in", async (t) => {
  const scratch = new Scratch(t)
  await scratch.arf(['mcp', 'install', 'cursor'])
  const { args } = JSON.parse(readFileSync(scratch.path('home/.cursor/mcp.json'), 'utf8')).mcpServers.r
  const filled = args.map((arg) => arg.replace('${workspaceFolder}', scratch.cwd))
  for (const options of [{ args: filled }, { args, client: withRoots(() => rootsOf(scratch.cwd)) }])
    t.is(await (await start(t, scratch, options)).folder(), scratch.cwd)
})

test('--attach finds the session of the root, or of --project', async (t) => {
  const scratch = new Scratch(t)
  await startHeadless(t, [], { scratch })
  for (const options of [
    { flags: ['--attach'], client: withRoots(() => rootsOf(scratch.cwd)) },
    { flags: ['--attach', '--project', '../work'] },
  ])
    t.is(await (await start(t, scratch, options)).folder(), scratch.cwd)
})
