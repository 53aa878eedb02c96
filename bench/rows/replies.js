import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'

import { messyOrders, steps } from '../analysis/orders.js'
import { needMcpConsole, newProject, startArf, startMcpConsole } from '../peers/runners.js'

/** Returns the calls made, and the characters of their replies. */
async function analyse(rig, name, start) {
  const cwd = newProject(rig)
  writeFileSync(join(cwd, 'orders.csv'), messyOrders())
  const send = await start(rig, cwd)
  const replies = []
  for (const step of steps) {
    const { needs = [], thenAsk = [] } = step
    const isKnown = (texts) => needs.every((need) => need.test(texts.join('\n')))
    const texts = [await send(step.code, step.tool)]
    for (const code of thenAsk) if (!isKnown(texts)) texts.push(await send(code))
    assert.ok(isKnown(texts), `${name} never gave what is needed after ${step.code}:\n${texts.join('\n')}`)
    if (process.env.BENCH_VERBOSE) console.error(`${name}> ${step.code}\n${texts.join('\n')}`)
    replies.push(...texts)
  }
  return { calls: replies.length, characters: replies.join('').replaceAll('<image>', '').length }
}

let counts
const countBoth = async (rig) => {
  await needMcpConsole(rig)
  return [await analyse(rig, 'arf', startArf), await analyse(rig, 'mcp-console', startMcpConsole)]
}

export default ['calls', 'characters'].map((what) => ({
  id: `replies-${what}`,
  work: `Cleaning a messy file over MCP, in ${what}`,
  peer: 'mcp-console',
  reach: 1,
  run: async (rig) => (await (counts ??= countBoth(rig))).map((count) => ({ median: count[what] })),
}))
