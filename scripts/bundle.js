// Bundles the compiled CLI. Each `arf ipc` command is a new process, and Node takes far longer to load many modules
// than a few, and ES modules than CommonJS.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

import { build } from 'rolldown'

const dir = 'dist/bundle'
let isClipanionPatched = false
const entries = {
  main: 'dist/cli/main.js',
  'reader-thread': 'dist/history/reader-thread.js',
  'conversion-thread': 'dist/server/conversion-thread.js',
  'mask-thread': 'dist/secrets/mask-thread.js',
}
// Each is built alone. Code that they shared would be a further file for every command to load.
const builds = await build(
  Object.entries(entries).map(([name, path]) => ({
    input: { [name]: path },
    platform: 'node',
    // Packing may rename the package, so its manifest is read as the command runs.
    external: ['../../package.json'],
    makeAbsoluteExternalsRelative: false,
    plugins: [{ name: 'no-eager-streams', transform: withoutEagerStreams }],
    resolve: { mainFields: ['module', 'main'] },
    output: { dir, format: 'cjs', comments: false, dynamicImportInCjs: false },
  })),
)
const output = builds.flatMap((built) => built.output)
if (!isClipanionPatched) throw new Error("clipanion's Cli module was not found, so `withoutEagerStreams` did nothing")
writeFileSync(join(dir, 'package.json'), '{ "type": "commonjs" }\n')

const packages = new Set(
  output.flatMap(({ moduleIds = [] }) =>
    moduleIds.flatMap((id) => /^.*node_modules[/\\](?:@[^/\\]+[/\\])?[^/\\]+/.exec(id) ?? []),
  ),
)
const notices = [...packages].sort().map((folder) => {
  const { name, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
  const file = readdirSync(folder).find((candidate) => /^licen[cs]e/i.test(candidate))
  return `${name} (${license})\n\n${file ? readFileSync(join(folder, file), 'utf8') : ''}`
})
writeFileSync(join(dir, 'LICENSES.txt'), `This folder holds code from these packages.\n\n${notices.join('\n\n')}`)

/** clipanion opens all three standard streams as it loads, for a default context that arf never uses. */
function withoutEagerStreams(code, id) {
  if (!/clipanion.lib.advanced.Cli\./.test(id)) return undefined
  isClipanionPatched = true
  const patterns = [
    /process\.stdin\b/g,
    /process\.stdout\b/g,
    /process\.stderr\b/g,
    /(?<=colorDepth: )(platform\.)?getDefaultColorDepth\(\)/g,
  ]
  return patterns.reduce((text, pattern) => {
    if (text.search(pattern) === -1) throw new Error(`clipanion has changed: ${id} no longer has ${pattern}`)
    return text.replace(pattern, 'undefined')
  }, code)
}
