import { existsSync } from 'node:fs'
import { dirname, join } from 'node:path'

import { logIgnored } from '../debug.js'
import { packageName, version } from './version.js'
import type * as Binding from './binding.js'
import { packageRequire, packageRoot } from './installation.js'
import { platform, platforms, programName } from './platform.js'
import { UnusableError } from './unusable-error.js'

let folder: string | undefined
let loaded: typeof Binding | undefined

/** Loads on first use, so that code which only talks to a running server never pays for it. */
export function addon(): typeof Binding {
  const path = loaded ? '' : join((folder ??= findBinaries()), 'arf.node')
  try {
    return (loaded ??= packageRequire()(path) as typeof Binding)
  } catch (error) {
    throw unusable(`its native code does not load here: ${(error as Error).message}`)
  }
}

export function executable(name: 'arf-guard' | 'arf-r'): string {
  return join((folder ??= findBinaries()), programName(name))
}

/** All that arf's own code is loaded from. In a project's `node_modules`, that includes the packages beside it. */
export function installedPaths(): string[] {
  const root = packageRoot()
  const modules = /^.*?\/node_modules(?=\/)/.exec(root)?.[0]
  const own = modules ? [modules] : ['bin', 'dist', 'node_modules', 'package.json'].map((name) => join(root, name))
  return [...own, (folder ??= findBinaries())]
}

/**
 * Finds the folder of the native binaries. A build from source has them in this package, and a published copy has them
 * in the package for its platform.
 */
function findBinaries(): string {
  const built = join(packageRoot(), 'npm', platform)
  if (existsSync(join(built, 'arf.node'))) return built

  const name = `${packageName}-${platform}`
  let manifest: string
  try {
    manifest = packageRequire().resolve(`${name}/package.json`)
  } catch (error) {
    logIgnored("finding the platform's package", error)
    throw unusable(`the package ${name} is missing. Install it beside arf, and don't omit optional dependencies`)
  }
  const found = (packageRequire()(manifest) as { version: string }).version
  if (found !== version)
    throw unusable(`it is version ${version}, and the package ${name} is ${found}. Install the same version of both`)
  return dirname(manifest)
}

/** On an unsupported platform the error says so in place of `cause`, since nothing else would help. */
function unusable(cause: string): Error {
  const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } }
  const actual =
    process.platform === 'linux' && !header.glibcVersionRuntime ? platform.replace('gnu', 'musl') : platform
  const reason = platforms.includes(actual) ? cause : `${actual} is not supported, only ${platforms.join(', ')}`
  return new UnusableError(`arf cannot run: ${reason}`)
}
