// Finds what arf loads from disk as it runs. A bundler may have moved this code out of its package, but can't take along the
// binaries, the threads' scripts or the libraries that load on first use. So no other module may go by its own address.
import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'

import { logIgnored } from '../debug.js'
import { UnusableError } from './unusable-error.js'
import { packageName, version } from './version.js'

let root: string | undefined

/** The folder of arf's installed package. */
export function packageRoot(): string {
  return (root ??= findRoot())
}

/** A `require` that finds arf's dependencies. */
export function packageRequire(): NodeJS.Require {
  return createRequire(join(packageRoot(), 'package.json'))
}

/** `scripts/bundle.js` builds these. */
export function threadScript(name: 'conversion' | 'mask' | 'reader'): string {
  return join(packageRoot(), 'dist', 'bundle', `${name}-thread.js`)
}

function findRoot(): string {
  // A CommonJS bundle has an empty `import.meta`.
  const here = import.meta.url ? fileURLToPath(import.meta.url) : __filename
  const above = join(dirname(here), '..', '..')
  if (readManifest(above)?.name === packageName) return above

  const installed = resolvePackage(here)
  const found = installed && readManifest(installed)?.version
  if (installed && found === version) return installed
  const problem = found
    ? `it was bundled at version ${version}, and the installed package is ${found}. Build the bundle again`
    : `a bundle has only its JavaScript, and the package is not installed where ${here} can find it. Install ${packageName} ` +
      "beside the bundle or, for Next.js's standalone output, add it to outputFileTracingIncludes as its docs/install.md shows"
  throw new UnusableError(`arf cannot run: ${problem}`)
}

function resolvePackage(from: string): string | undefined {
  try {
    return dirname(createRequire(from).resolve(`${packageName}/package.json`))
  } catch (error) {
    logIgnored('finding the package from a bundle', error)
    return undefined
  }
}

function readManifest(folder: string): { name?: string; version?: string } | undefined {
  try {
    return JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')) as { name?: string; version?: string }
  } catch (error) {
    logIgnored('reading a package.json', error)
    return undefined
  }
}
