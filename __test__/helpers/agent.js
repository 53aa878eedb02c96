import { readdirSync, readFileSync } from 'node:fs'

import { waitUntilGone } from './processes.js'
import { arfBin, Scratch } from './scratch.js'

/** A scratch folder in which to run `arf agent`. The sessions that are left end with the test. */
export function agentShell(t) {
  const scratch = new Scratch(t)
  scratch.env.ARF_R_HOME = process.env.ARF_TEST_R_HOME
  const recordFiles = () =>
    (scratch.has('sessions/agents') ? readdirSync(scratch.path('sessions/agents')) : [])
      .filter((name) => name.endsWith('.json'))
      .map((name) => scratch.path('sessions/agents', name))
  const records = () => recordFiles().map((file) => ({ file, ...JSON.parse(readFileSync(file, 'utf8')) }))
  t.teardown(async () => {
    for (const { folder, pid } of records()) {
      const { stdout } = await scratch.arf(['agent', 'stop', '--project', folder])
      if (stdout.startsWith('Stopped')) await waitUntilGone(pid)
    }
  })
  const spawn = (args, options) => scratch.spawn(process.execPath, [arfBin, 'agent', ...args], options)
  return { scratch, records, spawn, agent: (...args) => spawn(args).done }
}
