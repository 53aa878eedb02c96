// Fails if TypeScript files or Rust modules import each other in a circle. oxlint doesn't follow `import()`, and Cargo
// forbids circles only between crates.
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'

import { root } from './setup/run.js'

const [SOURCE, CRATES] = [join(root, 'src'), join(root, 'crates')]

/** The types in this folder are recursive, since an `RVector` holds R values and is one. oxlint checks its other imports. */
const RECURSIVE_TYPES = join('data', 'values')

/** Maps each file to the files that it imports, whether for values, for types or lazily. */
function findTypeScriptImports() {
  const files = readdirSync(SOURCE, { recursive: true }).filter((file) => file.endsWith('.ts'))
  const importsOf = (file) => {
    const text = readFileSync(join(SOURCE, file), 'utf8')
    const code = dirname(file) === RECURSIVE_TYPES ? text.replace(/^import type [^']*'\.\/values\.js'/m, '') : text
    return [...code.matchAll(/(?:from |import\()'(\..*?)\.js'/g)].map(([, path]) => join(dirname(file), `${path}.ts`))
  }
  return new Map(files.map((file) => [file, importsOf(file)]))
}

/** Maps each module's path, such as `r/src/main.rs::libr::sys`, to its sources without comments. */
function readRustModules() {
  const modules = new Map()
  const read = (module, file) => {
    const source = readFileSync(file, 'utf8').replace(/\/\/.*/g, '')
    // A module has a file for each platform if it is declared more than once, or with more than one `path`.
    modules.set(module, [...(modules.get(module) ?? []), source])
    const folder = /^(lib|main|mod)\.rs$/.test(basename(file)) ? dirname(file) : file.replace(/\.rs$/, '')
    for (const [, attributes, name] of source.matchAll(/^((?:#\[.*\]\n)*)(?:pub\S* )?mod (\w+);/gm)) {
      const given = [...attributes.matchAll(/path = "(.*?)"/g)].map(([, path]) => join(dirname(file), path))
      const usual = [join(folder, `${name}.rs`), join(folder, name, 'mod.rs')].filter(existsSync)
      for (const child of given.length > 0 ? given : usual) read(`${module}::${name}`, child)
    }
  }
  for (const file of readdirSync(CRATES, { recursive: true }))
    if (/^(lib|main)\.rs$/.test(basename(file))) read(file, join(CRATES, file))
  return modules
}

/** Lists the absolute paths that a module names through `crate::` or `super::`. Its inline tests are left out. */
function pathsUsedBy(module, source) {
  const [code] = source.split(/^#\[cfg\(test\)\]\nmod \w+ \{/m)
  return [...code.matchAll(/\b(?:crate|super)::(?:\w+::)*(?:\{[^;]*\}|\w+)/g)].flatMap(([tree]) =>
    expandBraces(tree).map((path) => {
      const absolute = module.split('::')
      for (const name of path.split('::')) {
        if (name === 'crate') absolute.length = 1
        else if (name === 'super') absolute.pop()
        else absolute.push(name)
      }
      return absolute
    }),
  )
}

/** Turns `a::{b, c::{d, e}}` into `a::b`, `a::c::d` and `a::c::e`. */
function expandBraces(tree) {
  const innermost = /([\w:]*)\{([^{}]*)\}/
  let text = tree.replace(/ as \w+|\s/g, '')
  while (innermost.test(text))
    text = text.replace(innermost, (_, prefix, list) => list.replace(/[^,]+/g, (item) => prefix + item))
  return text.split(',').filter(Boolean)
}

/**
 * Maps each module to the modules with the same parent that it or its submodules import. A submodule may use what its
 * parent defines, as is usual in Rust.
 */
function findRustImports(modules) {
  const imports = new Map()
  for (const [module, sources] of modules) {
    const own = module.split('::')
    for (const path of sources.flatMap((source) => pathsUsedBy(module, source))) {
      const fork = own.findIndex((name, index) => name !== path[index])
      const [from, to] = [own, path].map((names) => names.slice(0, fork + 1).join('::'))
      if (fork > 0 && path.length > fork && modules.has(to)) imports.set(from, (imports.get(from) ?? new Set()).add(to))
    }
  }
  return imports
}

/** Returns the shortest chain of imports that leads from `start` back to it, if there is one. */
function findCircle(imports, start) {
  const chains = new Map([[start, [start]]])
  for (const [module, chain] of chains) {
    for (const next of imports.get(module) ?? []) {
      if (next === start) return [...chain, start]
      if (!chains.has(next)) chains.set(next, [...chain, next])
    }
  }
}

const imports = new Map([...findTypeScriptImports(), ...findRustImports(readRustModules())])
for (const module of imports.keys()) {
  const circle = findCircle(imports, module)
  if (!circle) continue
  console.error(`Import cycle: ${circle.join(' -> ')}`)
  process.exitCode = 1
}
