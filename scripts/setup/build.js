import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs'
import { dirname, join } from 'node:path'

import { outputOf, root, run, runNpm } from './run.js'

const platformFolder = `npm/${process.platform}-${process.arch}${{ linux: '-gnu', win32: '-msvc' }[process.platform] ?? ''}`

export function installNodePackages(areInstalled) {
  whenStale('node_modules/.built', ['package-lock.json'], () => {
    if (areInstalled) return
    // With Node's own headers at hand, a native package that has to compile downloads nothing.
    const prefix = dirname(dirname(process.execPath))
    const hasHeaders = existsSync(join(prefix, 'include/node/node.h'))
    runNpm(['ci', '--include=dev'], hasHeaders ? { npm_config_nodedir: prefix } : {})
  })
}

export function buildNative() {
  whenStale(`${platformFolder}/.built`, ['crates', '.cargo', 'Cargo.toml', 'Cargo.lock'], () => {
    const target = outputOf('rustc', ['--print', 'host-tuple'])
    if (!target) throw new Error('missing Rust; install it from https://rustup.rs')
    const built = join(process.env.CARGO_TARGET_DIR ?? join(root, 'target'), target, 'release')

    run('cargo', ['build', '--release', '--target', target, '--bin', 'arf-r', '--bin', 'arf-guard'])
    runTool('@napi-rs/cli', 'napi', [
      'build',
      '--release',
      '--target',
      target,
      '--package',
      'arf-binding',
      '--no-const-enum',
      '--output-dir',
      built,
    ])
    for (const name of JSON.parse(readFileSync(join(root, platformFolder, 'package.json'), 'utf8')).files)
      replace(join(built, name), join(platformFolder, name))
    replace(join(built, 'index.d.ts'), 'src/native/binding.d.ts')
  })
}

export function buildTypeScript() {
  whenStale('dist/.built', ['src', 'tsconfig.json', 'package.json', 'scripts/bundle.js'], () => {
    rmSync(join(root, 'dist'), { recursive: true, force: true })
    runTool('typescript', 'tsc', [])
    replace(join(root, 'src/native/binding.d.ts'), 'dist/native/binding.d.ts')
    run(process.execPath, ['scripts/bundle.js'])
  })
}

/** Runs a package's command by giving its script to Node, since on Windows the command itself is a batch file. */
function runTool(owner, name, args) {
  const folder = join(root, 'node_modules', owner)
  run(process.execPath, [
    join(folder, JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')).bin[name]),
    ...args,
  ])
}

/** Deletes the old file before copying, since a binary that a running session has open can't be overwritten. */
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
