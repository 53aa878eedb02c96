// Installs the tarballs in a folder into an empty project, and uses them as a user would, on the Node that runs this.
// It needs nothing from the checkout, and has no compiler. ARF_PACKAGE_NAME must be as it was for packing.
// Usage: node check-package.js FOLDER
import assert from 'node:assert/strict'
import { execFileSync, execSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { delimiter, dirname, join, resolve } from 'node:path'
import { createInterface } from 'node:readline'

const [folder] = process.argv.slice(2)
const name = process.env.ARF_PACKAGE_NAME || 'arf'
const tarballs = readdirSync(folder).filter((file) => file.endsWith('.tgz'))
const project = mkdtempSync(join(tmpdir(), 'arf user '))
const hasCargo = (path) => ['cargo', 'cargo.exe'].some((name) => existsSync(join(path, name)))
const PATH = [dirname(process.execPath), ...process.env.PATH.split(delimiter).filter((path) => !hasCargo(path))].join(
  delimiter,
)
const options = {
  cwd: project,
  encoding: 'utf8',
  env: {
    ...process.env,
    PATH,
    CC: 'false',
    CXX: 'false',
    ARF_IPC_SESSIONS_DIR: join(project, 'sessions'),
    ARF_HISTORY_DIR: project,
  },
}
const arf = join(project, 'node_modules', name, 'bin/arf.cjs')

const shell = (command) => execSync(command, options)
const node = (...args) => execFileSync(process.execPath, args, { ...options, stdio: 'pipe' })

try {
  writeFileSync(join(project, 'package.json'), '{ "type": "module", "private": true }')
  const paths = tarballs.map((file) => `"${resolve(folder, file)}"`)
  shell(`npm install --loglevel error ${paths.join(' ')} typescript @types/node@20`)
  const { packages } = JSON.parse(readFileSync(join(project, 'package-lock.json'), 'utf8'))
  assert.deepEqual(
    Object.keys(packages).filter((path) => packages[path].hasInstallScript),
    [],
  )
  await checkHeadless()
  checkLibrary()
  if (name !== 'arf') checkMissingPlatformPackage()
  console.log(`${tarballs.join(' and ')}: checked on Node ${process.versions.node}`)
} finally {
  rmSync(project, { recursive: true, force: true, maxRetries: 10 })
}

async function checkHeadless() {
  const server = spawn(process.execPath, [arf, 'headless', '--json'], {
    ...options,
    stdio: ['ignore', 'pipe', 'inherit'],
  })
  try {
    const [line] = await Promise.race([once(createInterface(server.stdout), 'line'), once(server, 'exit')])
    assert.equal(JSON.parse(line).history_runtime.state, 'persistent')
    assert.equal(JSON.parse(shell('npm exec --no -- arf ipc eval --visible "6*7"')).value, '[1] 42')
    assert.equal(JSON.parse(node(arf, 'ipc', 'history')).entries[0].command, '6*7')
    node(arf, 'ipc', 'shutdown')
    assert.deepEqual(await once(server, 'exit'), [0, null])
  } finally {
    server.kill()
  }
}

/** The script is TypeScript, so that the types are checked too. */
function checkLibrary() {
  // Windows has no sandbox, and `arf mcp` refuses to run without one unless it is told to.
  const mcpFlags = process.platform === 'win32' ? ['--no-sandbox'] : []
  writeFileSync(
    join(project, 'consumer.ts'),
    `import assert from 'node:assert/strict'
    import { DataFrame, RError, type Session, startSession } from '${name}'
    import { encodeFrame, notification, parseMessage, request } from '${name}/jsonrpc'
    import { capture, open } from '${name}/subprocess'
    import { createTools } from '${name}/tools'

    await using r: Session = await startSession()
    await r.set('d', { x: [1, 2, 3], y: [2.1, 3.9, 6.2] })
    const { plots } = await r.eval('d <- as.data.frame(d); plot(d)', { signal: AbortSignal.timeout(60_000) })
    assert.ok(plots[0]?.data.length && (await r.get('d')) instanceof DataFrame)
    await assert.rejects(r.eval('repeat {}', { timeout: 100 }), (error) => error instanceof RError && error.code === 'TIMEOUT')
    assert.equal((await createTools(r).tools[0]?.execute({ code: 'nrow(d)' }))?.content[0].text, '[1] 3')
    assert.equal((await capture([process.execPath, '-p', '6 * 7'])).output.toString().trim(), '42')

    await using mcp = await open([process.execPath, ...${JSON.stringify([arf, 'mcp', ...mcpFlags])}], { envPolicy: 'inherit', termGrace: 5000 })
    const hello = { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'check', version: '1' } }
    await mcp.write(encodeFrame(request(1, 'initialize', hello)))
    await mcp.next({ timeout: 60_000 })
    await mcp.write(encodeFrame(notification('notifications/initialized')))
    await mcp.write(encodeFrame(request(2, 'tools/call', { name: 'r_eval', arguments: { code: '6 * 7' } })))
    assert.match(JSON.stringify(parseMessage((await mcp.next({ timeout: 60_000 })) ?? '')), /\\[1\\] 42/)
    // @ts-expect-error A type that had become \`any\` would allow this.
    void (() => r.eval(42))`,
  )
  shell(
    'npm exec --no -- tsc --strict --module nodenext --target es2022 --lib es2022,esnext.disposable --types node consumer.ts',
  )
  node('consumer.js')
}

function checkMissingPlatformPackage() {
  const scope = dirname(join(project, 'node_modules', name))
  const installed = join(
    scope,
    readdirSync(scope).find((folder) => folder.includes(`-${process.platform}-`)),
  )
  const manifest = join(installed, 'package.json')
  writeFileSync(manifest, JSON.stringify({ ...JSON.parse(readFileSync(manifest, 'utf8')), version: '0.0.0' }))
  assert.throws(() => node(arf, 'headless'), {
    status: 1,
    stderr: /^arf: .*is 0\.0\.0\. Install the same version of both\n$/,
  })
  renameSync(installed, `${installed}-gone`)
  assert.throws(() => node(arf, 'headless'), { status: 1, stderr: /^arf: .*is missing\. Install it beside arf.*\n$/ })
}
