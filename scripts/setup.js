// Brings a clone to a built state, doing only the steps that are out of date. `--tests` adds what the tests need,
// and `--installed` is for when npm calls this, having just installed the packages. Any other arguments are platforms, such
// as win32-x64-msvc, and then only their binaries are built.
import { buildNative, buildTypeScript, installNodePackages } from './setup/build.js'
import { ensureR, ensureTestTools } from './setup/system.js'

try {
  ensureR()
  if (process.argv.includes('--tests')) ensureTestTools()
  const platforms = process.argv.slice(2).filter((argument) => !argument.startsWith('--'))
  for (const platform of platforms) buildNative(platform)
  if (platforms.length === 0) {
    installNodePackages(process.argv.includes('--installed'))
    buildNative()
    buildTypeScript()
  }
} catch (error) {
  console.error(`setup: ${error.message}`)
  process.exitCode = 1
}
