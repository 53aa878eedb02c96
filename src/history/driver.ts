import type Driver from 'better-sqlite3'

import { packageRequire } from '../native/installation.js'

/**
 * better-sqlite3 13 carries its binaries, so it needs no install script. It crashes a Node that lacks Node-API 10, which came in
 * 22.14, so those get version 12. Both are optional dependencies, since an install must not fail for want of a compiler.
 * Version 13 is a development dependency too, or npm would leave it out of a checkout on Node 20, where the checks need both.
 */
const DRIVER_PACKAGE = Number(process.versions.napi) >= 10 ? 'better-sqlite3' : 'better-sqlite3-12'

export function loadDriver(): typeof Driver {
  return packageRequire()(DRIVER_PACKAGE) as typeof Driver
}
