// Runs sessions under load and faults, and checks that their invariants hold. Linux only.
// Usage: npm run soak [-- [--short] [--seed N] [SCENARIO...]]
import { parseArgs } from 'node:util'

import * as clients from './scenarios/clients.js'
import * as copies from './scenarios/copies.js'
import * as crowd from './scenarios/crowd.js'
import * as resources from './scenarios/resources.js'
import * as signals from './scenarios/signals.js'
import * as threads from './scenarios/threads.js'
import { Trial } from './trial.js'

const { values, positionals } = parseArgs({
  options: { short: { type: 'boolean', default: false }, seed: { type: 'string', default: '1' } },
  allowPositionals: true,
})
const scenarios = { ...crowd, ...signals, ...copies, ...threads, ...clients, ...resources }
const unknown = positionals.find((name) => !(name in scenarios))
if (unknown) throw new Error(`There is no scenario ${unknown}. There are: ${Object.keys(scenarios).join(', ')}`)

for (const name of positionals.length > 0 ? positionals : Object.keys(scenarios)) {
  const began = Date.now()
  const trial = new Trial(Number(values.seed), values.short)
  try {
    const summary = await trial.bound(scenarios[name])
    console.log(`ok      ${name} (${Math.round((Date.now() - began) / 1000)} s)${summary ? `: ${summary}` : ''}`)
  } catch (error) {
    console.log(`FAILED  ${name}, with seed ${values.seed}\n${error.stack}`)
    process.exitCode = 1
  } finally {
    await trial.dispose()
  }
}
// A scenario that failed may have left clients waiting.
process.exit()
