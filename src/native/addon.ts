import { createRequire } from 'node:module'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

import type * as Binding from './binding.js'

const abi = { linux: '-gnu', win32: '-msvc' }[process.platform as string] ?? ''
const folder = fileURLToPath(new URL(`../../npm/${process.platform}-${process.arch}${abi}`, import.meta.url))

let loaded: typeof Binding | undefined

/** Loads on first use, so that code which only talks to a running server never pays for it. */
export function addon(): typeof Binding {
  loaded ??= createRequire(import.meta.url)(join(folder, 'arf.node')) as typeof Binding
  return loaded
}

export function executable(name: 'arf-guard' | 'arf-r'): string {
  return join(folder, name)
}
