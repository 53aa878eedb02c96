import assert from 'node:assert/strict'
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

import { messyOrders, steps } from '../analysis/steps.js'
import { openMcp } from '../peers/clients.js'
import { arfBin } from '../rig.js'

/** Returns the calls made, and the characters of their replies. */
async function analyse(rig, name, [command, ...args], send) {
  const cwd = join(rig.folder, `${name}-project`)
  mkdirSync(cwd)
  writeFileSync(join(cwd, 'orders.csv'), messyOrders())
  const server = await openMcp(rig, command, args, { cwd })
  const replies = []
  for (const step of steps) {
    const { needs = [], thenAsk = [] } = step
    const isKnown = (texts) => needs.every((need) => need.test(texts.join('\n')))
    const texts = [await send(server, step)]
    for (const code of thenAsk) if (!isKnown(texts)) texts.push(await send(server, { code }))
    // The peer is let off a need that it never meets, which can only lower its counts.
    assert.ok(
      isKnown(texts) || name !== 'arf',
      `arf never gave what is needed after ${step.code}:\n${texts.join('\n')}`,
    )
    if (process.env.BENCH_VERBOSE) console.error(`${name}> ${step.code}\n${texts.join('\n')}`)
    replies.push(...texts)
  }
  return { calls: replies.length, characters: replies.join('').replaceAll('<image>', '').length }
}

let counts
const countBoth = async (rig) => {
  await rig.need('mcp-repl', 'mcp-repl', ['--help'])
  const theirs = ['mcp-repl', '--sandbox', 'danger-full-access', '--interpreter', 'r']
  return [
    await analyse(rig, 'arf', [process.execPath, arfBin, 'mcp'], (call, { code, tool }) =>
      call(...(tool ?? ['r_eval', { code }])),
    ),
    await analyse(rig, 'mcp-repl', theirs, (call, { code }) => call('repl', { input: code })),
  ]
}

export default ['calls', 'characters'].map((what) => ({
  id: `analysis-${what}`,
  work: `A scripted analysis over MCP, in ${what}`,
  peer: 'mcp-repl',
  reach: 1,
  run: async (rig) => (await (counts ??= countBoth(rig))).map((count) => ({ median: count[what] })),
}))
