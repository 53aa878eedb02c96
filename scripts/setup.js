// Brings a clone to a built state, doing only the steps that are out of date. `--tests` adds what the tests need,
// and `--installed` is for when npm calls this, having just installed the packages.
import { buildNative, buildTypeScript, installNodePackages } from './setup/build.js'
import { ensureR, ensureTestTools } from './setup/system.js'

try {
  ensureR()
  if (process.argv.includes('--tests')) ensureTestTools()
  installNodePackages(process.argv.includes('--installed'))
  buildNative()
  buildTypeScript()
} catch (error) {
  console.error(`setup: ${error.message}`)
  process.exitCode = 1
}
