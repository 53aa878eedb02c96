import { lstatSync, readFileSync, statSync, symlinkSync } from 'node:fs'

import { parse } from 'jsonc-parser'

import { codex, settingsFor } from '../helpers/codex.js'
import { rHomeArgs } from '../helpers/headless.js'
import { WAIT_FOR_GO } from '../helpers/mcp.js'
import { mockModel } from '../helpers/model.js'
import { arfBin, Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

const entry = { type: 'stdio', command: process.execPath, args: [arfBin, 'mcp'] }
/** With no client on PATH, arf edits the file itself. */
const install = (scratch, ...args) => scratch.arf(['mcp', 'install', ...args], { env: { PATH: '' } })

/** A turn in which the model calls the tool. */
const call = (tool, input) => (body) => {
  const namespace = body.tools.find(({ tools }) => tools?.some(({ name }) => name === tool))?.name
  const name = namespace ? tool : body.tools.find(({ name }) => name?.endsWith(tool)).name
  return {
    type: 'function_call',
    call_id: `call-${body.input.length}`,
    namespace,
    name,
    arguments: JSON.stringify(input),
  }
}
/** What the model was given for a call. */
const seen = (result) =>
  [result.output]
    .flat()
    .map((part) => part.text ?? part.image_url ?? part)
    .join('\n')
const codexFlags = ['-c', 'mcp_servers.r.default_tools_approval_mode="approve"', '-c', 'mcp_servers.r.required=true']

test("once Codex is set up, R has the project and the user's variables, and the model gets its text and images", async (t) => {
  const scratch = new Scratch(t)
  const model = await mockModel(t, [
    call('r_eval', { code: 'd <- cars\nplot(d)\nmean(d$speed) + oops\n1' }),
    call('r_inspect', { name: 'd' }),
    call('r_eval', { code: 'cat(getwd(), Sys.getenv(c("R_LIBS", "RENV_CONFIG_PAK_ENABLED", "MY_TOKEN")), "\\n")' }),
  ])
  const settings = settingsFor(model)
  const config = scratch.write('home/.codex/config.toml', settings)
  const env = { RENV_CONFIG_PAK_ENABLED: 'FALSE' }
  const serverFlags = ['--allow-env', 'MY_TOKEN', ...rHomeArgs]
  for (const said of [/^Added/, /already/])
    t.regex((await scratch.arf(['mcp', 'install', 'codex', '--', ...serverFlags], { env })).stdout, said)
  t.true(readFileSync(config, 'utf8').startsWith(settings))

  const options = { cwd: scratch.path('home'), env: { ...env, R_LIBS: scratch.path('run'), MY_TOKEN: 'allowed' } }
  const exec = ['exec', '--skip-git-repo-check', '--cd', scratch.cwd, ...codexFlags, 'Look at cars']
  t.like(await scratch.run(codex, exec, options), { code: 0 })
  const [evaluated, inspected, surroundings] = model.requests
    .at(-1)
    .input.filter(({ type }) => type === 'function_call_output')
  t.regex(
    seen(evaluated),
    /object 'oops' not found\n\[made d: data.frame 50 x 2]\n\[error: line 3 failed.*\ndata:image\/png;base64,/,
  )
  t.regex(seen(inspected), /speed <numeric> 4 to 25/)
  t.regex(seen(surroundings), new RegExp(`${scratch.cwd} .*:${scratch.path('run')} FALSE allowed`))
  t.regex(JSON.stringify(model.requests[0]), /r_undo puts the workspace back/)
})

test("Codex's own timeout leaves the code running", async (t) => {
  const scratch = new Scratch(t)
  const model = await mockModel(t, [
    call('r_eval', { code: `${WAIT_FOR_GO}; cat("fini", "shed", sep = "")`, wait_ms: 600_000 }),
    (body) => scratch.write('work/go', '') && call('r_eval', { code: '' })(body),
  ])
  scratch.write('home/.codex/config.toml', settingsFor(model))
  await install(scratch, 'codex', '--', ...rHomeArgs)
  const timeout = ['-c', 'mcp_servers.r.tool_timeout_sec=3']
  t.like(await scratch.run(codex, ['exec', '--skip-git-repo-check', ...codexFlags, ...timeout, 'Wait']), { code: 0 })
  const [timedOut, waited] = model.requests.at(-1).input.filter(({ type }) => type === 'function_call_output')
  t.regex(seen(timedOut), /timed out/)
  t.regex(seen(waited), /: done]\nfinished\n/)
})

// With full access Codex accepts a form that has no fields, and with a reviewer a model answers for the person.
for (const [mode, flags] of Object.entries({
  'by default': [],
  'with full access': ['--dangerously-bypass-approvals-and-sandbox'],
  'with a reviewer': ['--approve-for-me'],
  'on request': ['-c', 'approval_policy="on-request"'],
})) {
  test(`Codex with no person present widens nothing (${mode})`, async (t) => {
    const scratch = new Scratch(t)
    scratch.write('data/old.txt', '')
    const write = call('r_eval', { code: 'writeLines("x", "../data/new.txt")' })
    const model = await mockModel(t, [write, write])
    scratch.write('home/.codex/config.toml', settingsFor(model))
    await install(scratch, 'codex', '--', ...rHomeArgs)
    t.like(await scratch.run(codex, ['exec', '--skip-git-repo-check', ...codexFlags, ...flags, 'Write']), { code: 0 })
    const [first, second] = model.requests.at(-1).input.filter(({ type }) => type === 'function_call_output')
    t.regex(seen(first), /was asked for and not given/)
    t.regex(seen(second), /The sandbox refused to write/)
    t.deepEqual([model.requests.length, scratch.has('data/new.txt')], [3, false])
  })
}

test('install adds one entry, and keeps the rest of a file as it was', async (t) => {
  const scratch = new Scratch(t)
  const before =
    '\uFEFF// Mine.\r\n{\r\n\t"mcpServers": {\r\n\t\t"other": { "command": "x", "args": ["a", "b"] } // Kept.\r\n\t},\r\n\t"n": 1.50\r\n}\r\n'
  const file = scratch.write('home/dotfiles/mcp.json', before, 0o640)
  scratch.write('home/.cursor/keep', '')
  symlinkSync(file, scratch.path('home/.cursor/mcp.json'))
  for (const said of [/^Added/, /already/]) t.regex((await install(scratch, 'cursor')).stdout, said)

  const after = readFileSync(file, 'utf8')
  t.deepEqual(parse(after.slice(1)).mcpServers.r, {
    ...entry,
    args: [...entry.args, '--project', '${workspaceFolder}'],
  })
  t.is(after.replace(/\r\n\t\t"r": .*/, ''), before)
  t.deepEqual(
    [statSync(file).mode & 0o777, lstatSync(scratch.path('home/.cursor/mcp.json')).isSymbolicLink()],
    [0o640, true],
  )
})

test('install makes the file of each client, and refuses what it would spoil', async (t) => {
  const scratch = new Scratch(t)
  for (const client of ['claude', 'codex', 'vscode', 'cursor'])
    for (const said of [/^Added/, /already/]) t.regex((await install(scratch, client)).stdout, said)
  t.like(JSON.parse((await scratch.run(codex, ['mcp', 'get', 'r', '--json'])).stdout), { transport: entry })

  t.regex((await install(scratch, 'cursor', '--', '--attach')).stderr, /has a different server "r"/)
  t.is((await install(scratch, 'cursor', '--name', 'shared', '--', '--attach')).code, 0)
  t.like(await install(scratch, 'cursor', '--', '--atach'), { code: 2 })
  t.like(await install(scratch, 'emacs'), { code: 2 })
  const broken = scratch.write('home/.cursor/mcp.json', '{ "mcpServers": ')
  t.regex((await install(scratch, 'cursor')).stderr, /can't be read, so it was left alone/)
  t.is(readFileSync(broken, 'utf8'), '{ "mcpServers": ')
})

test('install writes --project as a whole path, and adds none to flags that choose a place', async (t) => {
  const scratch = new Scratch(t)
  const flagsOf = async (name, ...flags) => {
    await install(scratch, 'cursor', '--name', name, '--', ...flags)
    return parse(readFileSync(scratch.path('home/.cursor/mcp.json'), 'utf8')).mcpServers[name].args.slice(2)
  }
  t.deepEqual(await flagsOf('a', '--project', '.'), ['--project', scratch.cwd])
  t.deepEqual(await flagsOf('b', '--project=../run'), [`--project=${scratch.path('run')}`])
  t.deepEqual(await flagsOf('c', '--project', '${workspaceFolder}/r'), ['--project', '${workspaceFolder}/r'])
  t.deepEqual(await flagsOf('d', '--pid', '7'), ['--pid', '7'])
  t.regex((await install(scratch, 'claude', '--', '--project', 'missing')).stderr, /missing is not a folder/)
})

test("install does not pass over a Codex entry that lacks R's variables", async (t) => {
  const scratch = new Scratch(t)
  await scratch.run(codex, ['mcp', 'add', 'r', '--', entry.command, ...entry.args])
  t.regex((await install(scratch, 'codex')).stderr, /has a different server "r"/)
  await scratch.run(codex, ['mcp', 'remove', 'r'])
  t.regex((await install(scratch, 'codex')).stdout, /^Added/)
})
