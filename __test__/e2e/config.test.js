import { readFileSync } from 'node:fs'

import test from 'ava'

import { startHeadless } from '../helpers/headless.js'
import { Sandbox } from '../helpers/sandbox.js'

async function startWith(t, config, args = [], env = {}) {
  const sandbox = new Sandbox(t)
  const { info } = await startHeadless(t, ['--config', sandbox.write('arf.toml', config), ...args], { sandbox, env })
  return { ...info, sandbox }
}

test('init writes a valid file, once', async (t) => {
  const sandbox = new Sandbox(t)
  t.regex((await sandbox.arf(['config', 'check'])).stdout, /defaults apply/)
  const path = (await sandbox.arf(['config', 'init'])).stdout.replace('Wrote ', '').trim()
  t.true(path.startsWith(sandbox.path('home')) && path.endsWith('/arf/arf.toml'))
  t.like(await sandbox.arf(['config', 'check']), { code: 0, stderr: '', stdout: `${path} is valid\n` })

  sandbox.write(path.slice(sandbox.folder.length), 'ipc.eval.allowed_functions = ["mine"]')
  t.like(await sandbox.arf(['config', 'init']), { code: 1 })
  t.deepEqual((await startHeadless(t, [], { sandbox })).info.ipc_policy.silent.allowed_functions, ['mine'])
  await sandbox.arf(['config', 'init', '--force'])
  t.notRegex(readFileSync(path, 'utf8'), /mine/)
})

test('check names the file, the line and the key', async (t) => {
  const sandbox = new Sandbox(t)
  for (const [config, message] of [
    ['[ipc.eval]\nallowed_functions = [\n  "a",\n  2,\n]', /bad\.toml:4: ipc\.eval\.allowed_functions\.1: .*string/],
    ['# note\r\n[history]\r\nmode = "off"', /bad\.toml:3: history\.mode: expected "persistent"/],
    ['[history]\nmode = "volatile"\ndir = "x"', /bad\.toml:3: history\.dir: cannot stand beside/],
    [
      '[[experimental.r_source_overrides]]\ntype = "pixi"\n[[experimental.r_source_overrides]]\ntype = "version-file"\nfile = "../v"',
      /bad\.toml:5: .*1\.file/,
    ],
    ['\n\nstartup.r_source = auto', /bad\.toml:3: .*r_source/],
    [Buffer.from('\uFEFF[history]', 'utf16le'), /bad\.toml: .*utf-8/],
  ]) {
    const { code, stderr } = await sandbox.arf(['config', 'check', '-c', sandbox.write('bad.toml', config)])
    t.is(code, 1)
    t.regex(stderr, message)
  }
})

test("a file from a Windows editor, with the original's other keys, is read like any other", async (t) => {
  const config =
    '\uFEFF[ipc.eval]\r\nallowed_functions = ["mean"]\r\n[history]\r\nmode = { dir = "~/past" }\r\nmenu_max_height = 9\r\n[colors.r]\r\ncomment = "Green"\r\n'
  const { ipc_policy, history_runtime, warnings, sandbox } = await startWith(t, config, [
    '--ipc-eval-allow-function',
    '+',
  ])
  t.deepEqual(
    [ipc_policy.silent.allowed_functions, history_runtime.path, warnings],
    [['+', 'mean'], sandbox.path('home/past/r.db'), []],
  )
})

test('history follows the flag, then the variable, then the config', async (t) => {
  const config = 'history.mode = "volatile"'
  t.like((await startWith(t, config)).history_runtime, { state: 'volatile', reason: 'configured' })
  t.regex((await startWith(t, config, [], { ARF_HISTORY_DIR: 'variable' })).history_runtime.path, /variable/)
  t.regex(
    (await startWith(t, config, ['--history-dir', 'flag'], { ARF_HISTORY_DIR: 'variable' })).history_runtime.path,
    /flag/,
  )
  const outdated = await startWith(t, 'history.disabled = true')
  t.is(outdated.history_runtime.state, 'volatile')
  t.regex(outdated.warnings[0], /history.disabled: outdated/)
  t.regex((await startWith(t, 'history.mod = "volatile"')).warnings[0], /history.mod: not a known key/)
})

test('a broken file widens no policy, and turns on no history', async (t) => {
  const allow = 'ipc.eval.allowed_functions = ["system"]\n'
  for (const [config, state] of [
    [`${allow}history.mode = "volatile"\nstartup.r_source = 1`, 'volatile'],
    [`${allow}history.mode = "volatil"`, 'volatile'],
    [`${allow}[history]\nmode = "volatile`, 'volatile'],
    [`${allow}startup.r_source = 1`, 'persistent'],
  ]) {
    const { ipc_policy, history_runtime, warnings } = await startWith(t, config)
    t.deepEqual([ipc_policy.silent.allowed_functions, history_runtime.state], [[], state], config)
    t.regex(warnings[0], /ignoring the config: .*arf\.toml:\d/)
  }
})
