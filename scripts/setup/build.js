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

export const ownPlatform = `${process.platform}-${process.arch}${{ linux: '-gnu', win32: '-msvc' }[process.platform] ?? ''}`

/** The platforms that Linux x64 can build for, each with Rust's name for it and the name that Cargo gives its addon. */
const OTHER_PLATFORMS = {
  'linux-arm64-gnu': ['aarch64-unknown-linux-gnu', 'libarf_binding.so'],
  'darwin-x64': ['x86_64-apple-darwin', 'libarf_binding.dylib'],
  'darwin-arm64': ['aarch64-apple-darwin', 'libarf_binding.dylib'],
  'win32-x64-msvc': ['x86_64-pc-windows-msvc', 'arf_binding.dll'],
}

export function installNodePackages(areInstalled) {
  whenStale({ stamp: 'node_modules/.built', sources: ['package-lock.json'] }, () => {
    if (areInstalled) return
    // With Node's own headers at hand, a native package that has to compile downloads nothing.
    const prefix = dirname(dirname(process.execPath))
    const hasHeaders = existsSync(join(prefix, 'include/node/node.h'))
    runNpm(['ci', '--include=dev'], hasHeaders ? { npm_config_nodedir: prefix } : {})
  })
}

/** `ARF_BUILD_PROFILE=checked` builds with debug assertions. `Cargo.toml` defines the profiles. */
export function buildNative(platform = ownPlatform) {
  if (platform !== ownPlatform && !(ownPlatform === 'linux-x64-gnu' && Object.hasOwn(OTHER_PLATFORMS, platform)))
    throw new Error(
      `cannot build for ${platform} here; Linux x64 builds for ${Object.keys(OTHER_PLATFORMS).join(', ')}`,
    )
  const profile = process.env.ARF_BUILD_PROFILE || 'release'
  const folder = `npm/${platform}`
  const sources = ['crates', '.cargo', 'Cargo.toml', 'Cargo.lock']
  whenStale({ stamp: `${folder}/.built`, sources, variant: profile }, () => {
    const findBuilt = platform === ownPlatform ? compile(profile) : crossCompile(profile, ...OTHER_PLATFORMS[platform])
    for (const name of JSON.parse(readFileSync(join(root, folder, 'package.json'), 'utf8')).files)
      replace(findBuilt(name), join(folder, name))
  })
}

/** Returns a function that gives the path at which one of the package's files was built. */
function compile(profile) {
  const target = outputOf('rustc', ['--print', 'host-tuple'])
  if (!target) throw new Error('missing Rust; install it from https://rustup.rs')
  const built = join(process.env.CARGO_TARGET_DIR ?? join(root, 'target'), target, profile)
  const flags = ['--profile', profile, '--target', target]
  run('cargo', ['build', ...flags, '--bin', 'arf-r', '--bin', 'arf-guard'])
  runTool('@napi-rs/cli', 'napi', [
    'build',
    ...flags,
    '--package',
    'arf-binding',
    '--no-const-enum',
    '--output-dir',
    built,
  ])
  replace(join(built, 'index.d.ts'), 'src/native/binding.d.ts')
  return (name) => join(built, name)
}

function crossCompile(profile, target, addon) {
  run(join(root, '.ci/cross/cargo'), [target, 'build', '--workspace', '--quiet', '--profile', profile])
  return (name) => join(root, 'target/cross', target, profile, name === 'arf.node' ? addon : name)
}

export function buildTypeScript() {
  whenStale({ stamp: 'dist/.built', sources: ['src', 'tsconfig.json', 'package.json', 'scripts/bundle.js'] }, () => {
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

/** Builds unless the stamp file is newer than every source, and was written for the same variant of the build. */
function whenStale({ stamp, sources, variant = '' }, build) {
  const path = join(root, stamp)
  const isNewer = lastChange(path) > Math.max(...sources.map((source) => lastChange(join(root, source))))
  if (isNewer && readFileSync(path, 'utf8') === variant) return
  build()
  writeFileSync(path, variant)
}

function lastChange(path) {
  const entry = statSync(path, { throwIfNoEntry: false })
  if (!entry?.isDirectory()) return entry?.mtimeMs ?? 0
  return Math.max(entry.mtimeMs, ...readdirSync(path).map((name) => lastChange(join(path, name))))
}
