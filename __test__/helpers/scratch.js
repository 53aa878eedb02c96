import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdirSync, mkdtempSync, realpathSync, writeFileSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { dirname, join, sep } from 'node:path'
import { fileURLToPath } from 'node:url'

import { waitFor } from './wait.js'

export const root = fileURLToPath(new URL('../..', import.meta.url))
export const isWindows = process.platform === 'win32'
export const arfBin = join(root, 'bin/arf.cjs')

/** A home, temp and working folder of its own, and the processes started in it. All go when the test ends. */
export class Scratch {
  #children = []

  constructor(t) {
    // A short name, since a socket's whole path has to fit in about 100 bytes.
    this.folder = realpathSync(mkdtempSync(join(tmpdir(), 'at-')))
    for (const name of ['home', 'tmp', 'work', 'run']) mkdirSync(this.path(name), { mode: 0o700 })
    this.cwd = join(this.folder, 'work')
    this.env = {
      PATH: process.env.PATH,
      LANG: process.platform === 'darwin' ? 'en_US.UTF-8' : 'C.UTF-8',
      HOME: this.path('home'),
      TMPDIR: this.path('tmp'),
      XDG_RUNTIME_DIR: this.path('run'),
      ARF_IPC_SESSIONS_DIR: this.path('sessions'),
      // Where CI keeps the packages that the tests use.
      R_LIBS_USER: process.env.R_LIBS_USER,
    }
    if (isWindows) {
      const [home, temp] = [this.path('home'), this.path('tmp')]
      const { SystemRoot, PATHEXT, ComSpec } = process.env
      Object.assign(this.env, { USERPROFILE: home, APPDATA: home, LOCALAPPDATA: home, TMP: temp, TEMP: temp })
      Object.assign(this.env, { LANG: undefined, SystemRoot, PATHEXT, ComSpec })
    }
    t.teardown(() => this.#remove())
  }

  /** It has forward slashes even on Windows, so that it can stand in R code as it is. */
  path(...parts) {
    return join(this.folder, ...parts).replaceAll(sep, '/')
  }

  has(...parts) {
    return existsSync(this.path(...parts))
  }

  write(name, content, mode) {
    mkdirSync(dirname(this.path(name)), { recursive: true })
    writeFileSync(this.path(name), content, { mode })
    return this.path(name)
  }

  /** The child collects its output in `out` and `err`, and `done` settles with it once the child has ended. */
  spawn(command, args, { env, input, ...options } = {}) {
    const child = spawn(command, args, { cwd: this.cwd, env: { ...this.env, ...env }, ...options })
    Object.assign(child, { out: '', err: '' })
    child.stdout?.setEncoding('utf8').on('data', (text) => (child.out += text))
    child.stderr?.setEncoding('utf8').on('data', (text) => (child.err += text))
    child.stdin?.on('error', () => {}).end(input)
    child.done = once(child, 'close').then(([code, signal]) => ({ code, signal, stdout: child.out, stderr: child.err }))
    this.#children.push(child)
    return child
  }

  run(command, args, options) {
    return this.spawn(command, args, options).done
  }

  /** Runs arf to its end. `json` and `error` parse what it printed. */
  async arf(args, options) {
    const result = await this.run(process.execPath, [arfBin, ...args], options)
    return {
      ...result,
      get json() {
        return JSON.parse(result.stdout)
      },
      get error() {
        return JSON.parse(result.stderr).error
      },
    }
  }

  /** Compiles `fixtures/native.c`, and returns the library's path. */
  compileNative() {
    const library = this.path('native.so')
    const linking = process.platform === 'darwin' ? ['-undefined', 'dynamic_lookup'] : []
    // Another R's headers may need the compiler that built it, and the routines use nothing that differs.
    const env = { ...process.env, PATH: process.env.PATH.replace(`${process.env.ARF_TEST_STACK}/bin:`, '') }
    const headers = execFileSync('Rscript', ['--vanilla', '-e', 'cat(R.home("include"))'], { encoding: 'utf8', env })
    execFileSync('cc', [
      '-shared',
      '-fPIC',
      ...linking,
      '-I',
      headers,
      '-o',
      library,
      join(root, '__test__/fixtures/native.c'),
    ])
    return library
  }

  /** Runs a bash script that finds `arf` on its PATH. */
  shell(script, { env, ...options } = {}) {
    this.write('bin/arf', `#!/bin/sh\nexec '${process.execPath}' '${arfBin}' "$@"\n`, 0o755)
    const PATH = `${this.path('bin')}:${this.env.PATH}`
    return this.run('bash', ['--norc', '-euo', 'pipefail', '-c', script], { env: { PATH, ...env }, ...options })
  }

  async #remove() {
    // A test may have stopped the child, which then takes no signal until it is continued.
    const end = (child) => child.kill('SIGTERM') && (isWindows || child.kill('SIGCONT'))
    const running = this.#children.filter((child) => child.exitCode === null && child.signalCode === null)
    await Promise.all(running.map((child) => end(child) && once(child, 'exit')))
    const remove = () => rm(this.folder, { recursive: true, force: true, maxRetries: 5 })
    // On Windows arf is simply killed, and the folder is in use until its guard has ended R.
    await (isWindows
      ? waitFor(() =>
          remove().then(
            () => true,
            () => false,
          ),
        )
      : remove())
  }
}
