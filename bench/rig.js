import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir, totalmem } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'

import { startSession } from 'arf'

export const arfBin = fileURLToPath(new URL('../bin/arf.cjs', import.meta.url))

/** Thrown when a peer isn't installed, so that its row is skipped. */
export class Absent extends Error {}

/** Owns the temporary home folder and the processes of one benchmark row, and removes them at its end. */
export class Rig {
  folder = mkdtempSync(join(tmpdir(), 'arf-bench-'))
  // With extra certificates Node takes two or three times as long to start, which would make every row that is compared
  // with a bare Node look better than it is.
  env = {
    ...process.env,
    HOME: this.folder,
    NODE_EXTRA_CA_CERTS: undefined,
    ...Object.fromEntries(
      ['CONFIG_HOME', 'DATA_HOME', 'CACHE_HOME', 'RUNTIME_DIR'].map((name) => [`XDG_${name}`, this.folder]),
    ),
  }
  #endings = []

  /** What `arf mcp` has by default. A sandbox treats the home folder differently from a project. */
  get confined() {
    const cwd = join(this.folder, 'project')
    mkdirSync(cwd, { recursive: true })
    return { cwd, sandbox: true, maxMemory: Math.floor(0.75 * totalmem()) }
  }

  atEnd(action) {
    this.#endings.push(action)
  }

  /** Returns the child process, with the added methods `nextLine()` and `stop()`. */
  spawn(command, args, options) {
    const child = spawn(command, args, {
      cwd: this.folder,
      env: this.env,
      stdio: ['pipe', 'pipe', 'ignore'],
      ...options,
    })
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]()
    const exited = once(child, 'exit').catch(() => {})
    child.stop = () => (child.kill(), exited)
    child.nextLine = async () => (await lines.next()).value ?? Promise.reject(new Error(`${command} ended early`))
    this.atEnd(child.stop)
    return child
  }

  /** Runs a command to its end, and returns how many bytes it printed. */
  async run(command, args) {
    const child = spawn(command, args, { cwd: this.folder, env: this.env, stdio: ['ignore', 'pipe', 'ignore'] })
    let bytes = 0
    child.stdout.on('data', (chunk) => (bytes += chunk.length))
    const [code] = await once(child, 'close')
    if (code !== 0) throw new Error(`${command} failed with ${code}`)
    return bytes
  }

  async need(name, command, args) {
    await this.run(command, args).catch(() => Promise.reject(new Absent(`${name} is not installed`)))
  }

  get sessionOptions() {
    return { cwd: this.folder, env: this.env }
  }

  async session(options) {
    const r = await startSession({ ...this.sessionOptions, ...options })
    this.atEnd(() => r.close())
    return r
  }

  /** Starts `arf headless` with history on and the policy checked, as they are by default. */
  async headless(command = [process.execPath, arfBin]) {
    const child = this.spawn(command[0], [...command.slice(1), 'headless', '--json', '--ipc-eval-allow-function', '+'])
    return { child, socket: JSON.parse(await child.nextLine()).socket_path }
  }

  async end() {
    for (const action of this.#endings.reverse()) await action()
    rmSync(this.folder, { recursive: true, force: true })
  }
}
