import { readFileSync } from 'node:fs'

import { startHeadless } from '../helpers/headless.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

async function startWith(t, config, args = [], env = {}) {
  const scratch = new Scratch(t)
  const { info } = await startHeadless(t, ['--config', scratch.write('arf.toml', config), ...args], { scratch, env })
  return { ...info, scratch }
}

test('init writes a valid file, once', async (t) => {
  const scratch = new Scratch(t)
  t.regex((await scratch.arf(['config', 'check'])).stdout, /defaults apply/)
  const path = (await scratch.arf(['config', 'init'])).stdout.replace('Wrote ', '').trim()
  t.true(path.startsWith(scratch.path('home')) && path.endsWith('/arf/arf.toml'))
  t.like(await scratch.arf(['config', 'check']), { code: 0, stderr: '', stdout: `${path} is valid\n` })

  scratch.write(path.slice(scratch.folder.length), 'ipc.eval.allowed_functions = ["mine"]')
  t.like(await scratch.arf(['config', 'init']), { code: 1 })
  t.deepEqual((await startHeadless(t, [], { scratch })).info.ipc_policy.silent.allowed_functions, ['mine'])
  await scratch.arf(['config', 'init', '--force'])
  t.notRegex(readFileSync(path, 'utf8'), /mine/)
})

test('check names the file, the line and the key', async (t) => {
  const scratch = new Scratch(t)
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
    const { code, stderr } = await scratch.arf(['config', 'check', '-c', scratch.write('bad.toml', config)])
    t.is(code, 1)
    t.regex(stderr, message)
  }
})

test("a file from a Windows editor, with the original's other keys, is read like any other", async (t) => {
  const config =
    '\uFEFF[ipc.eval]\r\nallowed_functions = ["mean"]\r\n[history]\r\nmode = { dir = "~/past" }\r\nmenu_max_height = 9\r\n[colors.r]\r\ncomment = "Green"\r\n'
  const { ipc_policy, history_runtime, warnings, scratch } = await startWith(t, config, [
    '--ipc-eval-allow-function',
    '+',
  ])
  t.deepEqual(
    [ipc_policy.silent.allowed_functions, history_runtime.path, warnings],
    [['+', 'mean'], scratch.path('home/past/r.db'), []],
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

test('config check names all that has no effect, and a wrong colour costs only itself', async (t) => {
  const scratch = new Scratch(t)
  const text = `ipc.eval.allowed_functions = ["sqrt"]
    prompt.format = "{cwd_short} {branch}> "
    editor.key_map = { alt-hyphen = " <- ", hyper-x = "x" }
    editor.auto_mach = false
    [experimental.prompt_spinner]
    frames = ["a", "b"]`
  const env = { ARF_CONFIG: scratch.write('mine.toml', text) }
  const { code, stdout, stderr } = await scratch.arf(['config', 'check'], { env })
  t.deepEqual([code, stdout], [0, `${env.ARF_CONFIG} can be used, with 4 warnings\n`])
  for (const named of [
    ':2: prompt.format: {branch}',
    'key_map.hyper-x',
    ':4: editor.auto_mach',
    'prompt_spinner.frames',
  ])
    t.true(stderr.includes(named), named)

  scratch.write('mine.toml', `colors.r.string = { Rgb = [0, 300, 0] }\n${text}`)
  t.like(await scratch.arf(['config', 'check'], { env }), { code: 1 })
  const server = await startHeadless(t, [], { scratch, env })
  t.is(await server.value('sqrt(4)'), '[1] 2')
  t.regex(server.info.warnings.join(), /^ignoring a setting: .*colors.r.string/)
  t.regex((await scratch.arf(['config', 'check'], { env: { ARF_CONFIG: 'missing' } })).stderr, /missing does not exist/)
})
