// Installs the tarballs in a folder beside esbuild, Next.js and Bun, and runs one program through each with its default settings.
// It needs Linux and Node 22.14 or later, and nothing from the checkout.
// Usage: node check-embedding.js FOLDER
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { copyFileSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'

const TOOLS = ['esbuild@0.28', 'bun@1.5', 'next@16', 'react@19', 'react-dom@19']

const [folder] = process.argv.slice(2)
const name = process.env.ARF_PACKAGE_NAME || 'arf'
const scratch = mkdtempSync(join(tmpdir(), 'arf embedding '))
const project = join(scratch, 'project')
const PATH = [dirname(process.execPath), join(project, 'node_modules/.bin'), process.env.PATH].join(':')

/** It uses all that arf loads from disk as it runs: the addon, the guard, the worker, Arrow, SQLite and a thread. */
const PROGRAM = `import { mkdtempSync, readFileSync } from 'node:fs'
  import { tmpdir } from 'node:os'
  import { DataFrame, startSession } from '${name}'
  import { capture } from '${name}/subprocess'

  export async function use() {
    process.on('worker', (thread) => thread.on('error', (error) => { throw error }))
    const historyDir = mkdtempSync(tmpdir() + '/history-')
    const r = await startSession({ sandbox: true, recover: true, historyDir })
    await r.eval('x <- 42 # recorded')
    await r.eval('x <- 0 # ' + 'long enough to be masked in a thread '.repeat(4000))
    await r.undo()
    const found = {
      x: await r.value('x', { as: 'plain' }),
      columns: DataFrame.fromArrow(await r.get('cars', { as: 'arrow' })).names,
      endless: await r.eval('repeat {}', { timeout: 100 }).catch((error) => error.code),
      echo: (await capture(['echo', 'hi'])).output.toString(),
    }
    await r.close()
    return { ...found, isRecorded: readFileSync(historyDir + '/r.db').includes('# recorded') }
  }`
const EXPECTED = { x: 42, columns: ['speed', 'dist'], endless: 'TIMEOUT', echo: 'hi\n', isRecorded: true }

const ASK_NEXT = `import { createServer } from 'node:http'
  import next from 'next'

  const app = next({ dev: false, quiet: true })
  await app.prepare()
  const server = createServer(app.getRequestHandler()).listen(0, '127.0.0.1', async () => {
    console.log(await (await fetch('http://127.0.0.1:' + server.address().port + '/r')).text())
    process.exit()
  })`

try {
  write('package.json', '{ "type": "module", "private": true, "allowScripts": { "bun": true } }')
  write('use.js', PROGRAM)
  write('main.js', "import { use } from './use.js'\nuse().then((found) => console.log(JSON.stringify(found)))")
  const tarballs = readdirSync(folder).flatMap((file) => (file.endsWith('.tgz') ? resolve(folder, file) : []))
  execFileSync('npm', ['install', '--loglevel', 'error', '--ignore-scripts', '--no-audit', ...tarballs, ...TOOLS], {
    cwd: project,
    env: { ...process.env, PATH },
  })
  // Bun's script puts its program in place.
  run('npm', 'rebuild', 'bun')
  checkEsbuild()
  check('Bun', 'bun', 'main.js')
  checkNext()
} finally {
  rmSync(scratch, { recursive: true, force: true, maxRetries: 10 })
}

function checkEsbuild() {
  for (const [format, bundle] of Object.entries({ esm: 'out/main.mjs', cjs: 'out/main.cjs' })) {
    run('esbuild', 'main.js', '--bundle', '--platform=node', `--format=${format}`, `--outfile=${bundle}`)
    check(`esbuild's ${format}`, 'node', bundle)
    const alone = join(scratch, `alone.${bundle.split('.')[1]}`)
    copyFileSync(join(project, bundle), alone)
    assert.throws(() => run('node', alone), { status: 1, stderr: /is not installed where .* can find it/ })
  }
  write(`out/node_modules/${name}/package.json`, '{ "version": "0.0.0" }')
  assert.throws(() => run('node', 'out/main.mjs'), { status: 1, stderr: /is 0\.0\.0\. Build the bundle again/ })
}

function checkNext() {
  write(
    'app/r/route.js',
    "import { use } from '../../use.js'\nexport const GET = async () => Response.json(await use())",
  )
  write('ask-next.js', ASK_NEXT)
  run('next', 'build')
  check('Next.js', 'node', 'ask-next.js')
}

function check(tool, ...command) {
  assert.deepEqual(
    JSON.parse(
      run(...command)
        .trimEnd()
        .split('\n')
        .at(-1),
    ),
    EXPECTED,
  )
  console.log(`${tool}: checked`)
}

/** These tools call out by themselves, so each gets a network with only loopback in it. */
function run(...command) {
  const offline = ['--map-root-user', '--net', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh']
  for (const own of ['home', 'tmp']) mkdirSync(join(scratch, own), { recursive: true })
  const own = { HOME: join(scratch, 'home'), TMPDIR: join(scratch, 'tmp') }
  return execFileSync('unshare', [...offline, ...command], {
    cwd: project,
    env: { ...process.env, ...own, PATH, NEXT_TELEMETRY_DISABLED: '1', DO_NOT_TRACK: '1' },
    encoding: 'utf8',
    stdio: 'pipe',
    timeout: 300_000,
  })
}

function write(path, text) {
  mkdirSync(dirname(join(project, path)), { recursive: true })
  writeFileSync(join(project, path), text)
}
