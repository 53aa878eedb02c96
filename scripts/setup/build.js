import { copyFileSync, existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'

import { outputOf, root, run } from './run.js'

const platformFolder = `npm/${process.platform}-${process.arch}${{ linux: '-gnu', win32: '-msvc' }[process.platform] ?? ''}`

export function installNodePackages() {
  whenStale('node_modules/.built', ['package-lock.json'], () => {
    // With Node's own headers at hand, a native package that has to compile downloads nothing.
    const prefix = dirname(dirname(process.execPath))
    const hasHeaders = existsSync(join(prefix, 'include/node/node.h'))
    run('npm', ['ci', '--include=dev'], hasHeaders ? { npm_config_nodedir: prefix } : {})
  })
}

export function buildNative() {
  whenStale(`${platformFolder}/.built`, ['crates', 'Cargo.toml', 'Cargo.lock'], () => {
    const target = outputOf('rustc', ['--print', 'host-tuple'])
    if (!target) throw new Error('missing Rust; install it from https://rustup.rs')
    const built = join(process.env.CARGO_TARGET_DIR ?? join(root, 'target'), target, 'release')

    run('cargo', ['build', '--release', '--target', target, '--bin', 'arf-r', '--bin', 'arf-guard'])
    run(tool('napi'), ['build', '--release', '--target', target, '--package', 'arf-binding', '--output-dir', built])
    for (const name of ['arf-r', 'arf-guard', 'arf.node']) replace(join(built, name), join(platformFolder, name))
    replace(join(built, 'index.d.ts'), 'src/native/binding.d.ts')
  })
}

export function buildTypeScript() {
  whenStale('dist/.built', ['src', 'tsconfig.json', 'package.json'], () => {
    rmSync(join(root, 'dist'), { recursive: true, force: true })
    run(tool('tsc'), [])
  })
}

function tool(name) {
  return join(root, 'node_modules/.bin', name)
}

/** A file that a running session has open can be unlinked but not overwritten. */
function replace(from, to) {
  const destination = join(root, to)
  mkdirSync(dirname(destination), { recursive: true })
  rmSync(destination, { force: true })
  copyFileSync(from, destination)
}

function whenStale(stamp, sources, build) {
  if (lastChange(join(root, stamp)) > Math.max(...sources.map((source) => lastChange(join(root, source))))) return
  build()
  writeFileSync(join(root, stamp), '')
}

function lastChange(path) {
  const entry = statSync(path, { throwIfNoEntry: false })
  if (!entry?.isDirectory()) return entry?.mtimeMs ?? 0
  return Math.max(entry.mtimeMs, ...readdirSync(path).map((name) => lastChange(join(path, name))))
}
