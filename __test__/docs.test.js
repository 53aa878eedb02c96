import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs'
import { dirname, join } from 'node:path'

import { agentShell } from './helpers/agent.js'
import { startHeadless } from './helpers/headless.js'
import { startMcp } from './helpers/mcp.js'
import { root, Scratch } from './helpers/scratch.js'
import { keys, openConsole } from './helpers/terminal.js'
import { test } from './helpers/test.js'

const pages = ['README.md', 'CONTRIBUTING.md', ...readdirSync(join(root, 'docs')).map((name) => `docs/${name}`)]
const read = (page) => readFileSync(join(root, page), 'utf8')
const blocks = (page, language) =>
  [...read(page).matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\`$`, 'gms'))].map(([, code]) => code)

/** The API's reference leaves out the lines that all of its examples would begin with. */
function asProgram(code) {
  if (code.includes(" from 'arf")) return code
  const needsSession = /\br\./.test(code) && !code.includes('const r =')
  const session = needsSession ? 'const r = await startSession({ recover: true })' : ''
  return `import { createPool, startSession } from 'arf'\n${session}\n${code}`
}

for (const page of pages) {
  for (const [index, code] of blocks(page, 'js').entries()) {
    test(`JavaScript example ${index + 1} of ${page} runs`, async (t) => {
      const scratch = new Scratch(t)
      mkdirSync(scratch.path('work/node_modules'))
      symlinkSync(root, scratch.path('work/node_modules/arf'))
      symlinkSync(join(root, 'node_modules/zod'), scratch.path('work/node_modules/zod'))
      const result = await scratch.run(process.execPath, [scratch.write('work/example.mjs', asProgram(code))])
      t.like(result, { code: 0, stderr: '' })
      // A comment after `console.log` says what it prints.
      const squeeze = (text) => text.replace(/\s/g, '')
      for (const [, said] of code.matchAll(/console\.log\(.*\) \/\/ (.*)/g))
        t.true(squeeze(result.stdout).includes(squeeze(said)), `${said} in ${result.stdout}`)
    })
  }
}

for (const [page, needsSession, expected] of [
  ['docs/cli.md', false, /^Usage: arf ipc eval/m],
  ['docs/choosing-r.md', false, /"source": "PATH"/],
  ['docs/history.md', true, /"entries":\[\]/],
]) {
  test(`the commands of ${page} run`, async (t) => {
    const scratch = needsSession ? (await startHeadless(t)).scratch : new Scratch(t)
    const { code, stdout } = await scratch.shell(blocks(page, 'sh').join(''))
    t.is(code, 0)
    t.regex(stdout, expected)
  })
}

for (const page of ['docs/headless.md', 'docs/protocol.md']) {
  test(`the commands of ${page} print what it shows`, async (t) => {
    const scratch = new Scratch(t)
    const lines = (text) => text.split('\n').filter(Boolean)
    const shown = lines(blocks(page, 'console').join(''))
    const commands = shown.filter((line) => line.startsWith('$ '))
    const { stdout } = await scratch.shell(commands.map((line) => line.slice(2)).join('\n'))
    t.deepEqual(
      lines(stdout),
      shown.filter((line) => !commands.includes(line)),
    )
  })
}

test('the commands of docs/shell-agents.md print what it shows', async (t) => {
  const { scratch } = agentShell(t)
  const page = 'docs/shell-agents.md'
  const shown = blocks(page, 'console').join('')
  const commands = [...shown.matchAll(/^\$ (.*<<'R'\n[^]*?^R$|.*)\n/gm)]
  const script = commands.map(([, command]) => command).join('\n')
  const { stdout } = await scratch.shell(`set +e; exec 2>&1\n${script}`)
  const printed = stdout.replace(/^\[Warning: not enforced.*\n/gm, '').replaceAll(scratch.cwd, '/home/you/study')
  const withoutPlotFolder = (text) => text.replace(/(?<=\[plot: ).*\//g, '')
  const expected = commands.reduce((text, [line]) => text.replace(line, ''), shown)
  t.is(withoutPlotFolder(printed), withoutPlotFolder(expected))
  t.like(await scratch.shell(blocks(page, 'sh').join('')), { code: 0 })
})

const guide = 'docs/getting-started.md'
const [addServer, job, send] = blocks(guide, 'sh')

test("the guide's command adds a server to the client", async (t) => {
  const scratch = new Scratch(t)
  t.like(await scratch.shell(addServer), { code: 0, stderr: '' })
  t.is(JSON.parse(readFileSync(scratch.path('home/.claude.json'), 'utf8')).mcpServers.r.args.at(-1), 'mcp')
})

test("the guide's job runs, and keeps its plot", async (t) => {
  const scratch = new Scratch(t)
  t.like(await scratch.shell(job), { code: 0, stdout: 'The model is sound\n{"accepted":true}\n' })
  t.true(scratch.has('work/plots/fit-001.png'))
})

test("the guide's job fails if its check does, and still stops R", async (t) => {
  const failing = `set +e\n${job.replace('< 0', '> 0')}`
  t.like(await new Scratch(t).shell(failing), { code: 1, stdout: '{"accepted":true}\n' })
})

for (const page of [guide, 'docs/console.md']) {
  test(`the console does what ${page} shows`, async (t) => {
    const [command, ...turns] = blocks(page, 'console')[0].split(/^R [\d.]+> /m)
    const person = await openConsole(t, command.trim().split(' ').slice(2))
    for (const [line, ...printed] of turns.map((turn) => turn.trim().split('\n')))
      t.is(await person.enter(line), printed.join('\n'))
    if (page !== guide) return

    const sent = person.scratch.shell(send)
    await person.sees(/any other key declines:$/)
    person.type('y')
    await person.sees(/on Enter/)
    person.type(keys.enter)
    t.like(await sent, { code: 0 })
    await person.sees(/\[1\] 11\n/)
  })
}

for (const page of ['docs/config.md', 'docs/choosing-r.md']) {
  test(`the config in ${page} is valid`, async (t) => {
    const scratch = new Scratch(t)
    const path = scratch.write('arf.toml', blocks(page, 'toml').join(''))
    t.like(await scratch.arf(['config', 'check', '--config', path]), { code: 0, stderr: '' })
  })
}

test('the exchange in docs/resuming.md is what a model gets in two sessions', async (t) => {
  const scratch = new Scratch(t)
  for (const exchange of blocks('docs/resuming.md', 'mcp')) {
    const { call, client } = await startMcp(t, [], scratch)
    for (const [, tool, code, reply] of exchange.matchAll(/^> (r_\w+) ?(.*)\n((?:[^>].*\n)+)/gm))
      t.is(`${(await call(tool, { code })).text}\n`, reply)
    await client.close()
  }
})

for (const page of [guide, 'docs/mcp.md', 'docs/branches.md', 'docs/scripts.md']) {
  test(`the exchange in ${page} is what a model gets`, async (t) => {
    const { call } = await startMcp(t)
    const turns = [...blocks(page, 'mcp')[0].matchAll(/^> (r_\w+) ?(.*(?:\n> .*)*)\n((?:[^>].*\n)+)/gm)]
    t.true(turns.length >= 4)
    for (const [, tool, given, reply] of turns) {
      const input = given.startsWith('{') ? JSON.parse(given) : { code: given.replaceAll('\n> ', '\n'), name: given }
      const { text, images } = await call(tool, input)
      const withoutVersion = (shown) => shown.replace(/(?<=Made with R )[\d.]+/, '')
      t.is(withoutVersion(`${text}\n${'(an image)\n'.repeat(images.length)}`), withoutVersion(reply))
    }
  })
}

test('every link leads to a file, and to a heading that it has', (t) => {
  const anchorsOf = (page) =>
    [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replaceAll(' ', '-')
        .replace(/[^\w-]/g, ''),
    )
  for (const page of pages) {
    for (const [link, path, anchor] of read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)) {
      const target = path ? join(dirname(page), path) : page
      t.true(existsSync(join(root, target)) && (!anchor || anchorsOf(target).includes(anchor)), `${page}: ${link}`)
    }
  }
})
