// `arf agent` in the shell of the real Codex, with a mock model.
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs'

import { agentShell } from '../helpers/agent.js'
import { codex, settingsFor } from '../helpers/codex.js'
import { mockModel } from '../helpers/model.js'
import { arfBin, root } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

/** Returns the first request that the model got, and what each of its commands printed. */
async function runCommands(t, scratch, commands, flags = []) {
  const turns = commands.map((cmd, at) => () => ({
    type: 'function_call',
    call_id: `call-${at}`,
    name: 'exec_command',
    arguments: JSON.stringify({ cmd, login: false, yield_time_ms: 30_000 }),
  }))
  const model = await mockModel(t, turns)
  scratch.write('home/.codex/config.toml', settingsFor(model))
  // The scratch home folder is in /tmp, and must be as read-only as a real one.
  const sandbox = ['--sandbox', 'workspace-write', '-c', 'sandbox_workspace_write.exclude_slash_tmp=true']
  t.like(await scratch.run(codex, ['exec', '--skip-git-repo-check', ...sandbox, ...flags, 'Use R']), { code: 0 })
  const outputs = model.requests
    .at(-1)
    .input.flatMap((item) => (item.type === 'function_call_output' ? item.output : []))
  return { first: model.requests[0], outputs }
}

function makeUser(t) {
  const shell = agentShell(t)
  const { scratch } = shell
  mkdirSync(scratch.path('bin'))
  symlinkSync(arfBin, scratch.path('bin/arf'))
  scratch.env.PATH = `${scratch.path('bin')}:${scratch.env.PATH}`
  return shell
}

const TWO_CALLS = ["arf agent eval 'x <- 20'", "arf agent eval 'x + 1'"]
const REMEDY = /This shell seems to be in a sandbox.*`arf mcp install`/
const WITH_NETWORK = ['-c', 'sandbox_workspace_write.network_access=true']

test("Codex finds the skill, and its sandbox's refusal is explained", async (t) => {
  const { scratch, agent } = makeUser(t)
  await agent('skill', '--install')
  const { first, outputs } = await runCommands(t, scratch, TWO_CALLS)
  t.regex(JSON.stringify(first), /- arf: [^\\]*arf\/SKILL.md/)
  t.regex(outputs[0], REMEDY)

  await agent('start')
  t.regex((await runCommands(t, scratch, TWO_CALLS)).outputs[0], REMEDY)
  t.regex((await runCommands(t, scratch, TWO_CALLS, WITH_NETWORK)).outputs[1], /\[1] 21/)
})

test('with the rule from the guide, the session lasts from one command to the next', async (t) => {
  const { scratch } = makeUser(t)
  const [rule] = /^prefix_rule.*/m.exec(readFileSync(`${root}docs/shell-agents.md`, 'utf8'))
  scratch.write('home/.codex/rules/arf.rules', rule)
  t.regex((await runCommands(t, scratch, TWO_CALLS)).outputs[1], /\[1] 21/)
})

test('a shell that ends its background processes is named as the cause', async (t) => {
  const { scratch } = makeUser(t)
  const { outputs } = await runCommands(t, scratch, TWO_CALLS, [...WITH_NETWORK, '--add-dir', scratch.folder])
  t.regex(outputs[1], /it was killed.*this shell ends its background processes/)
})
