import { Scratch } from '../helpers/scratch.js'
import { keys, Terminal } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'

const shells = {
  bash: [['--norc', '-i'], 'source ./script'],
  zsh: [['-f', '-i'], 'autoload compinit; compinit -u -D; source ./script'],
  fish: [['--no-config', '-i'], 'set fish_autosuggestion_enabled 0; source ./script'],
}

for (const [shell, [flags, setUp]] of Object.entries(shells)) {
  test(`${shell} completes commands, flags and their values`, async (t) => {
    const scratch = new Scratch(t)
    scratch.write('work/script', (await scratch.arf(['completions', shell])).stdout)
    scratch.write('work/settings.toml', '')
    const terminal = new Terminal(t, scratch, [shell, ...flags], { HISTFILE: '' })
    terminal.type(`${setUp}; echo rea''dy\r`)
    await terminal.sees(/ready\n./)
    for (const [typed, completed] of [
      ['arf head', 'arf headless'],
      ['arf ipc tra', 'arf ipc transcript'],
      ['arf ipc eval --visible --fail', '--fail-on-error'],
      ['arf --with-i', 'arf --with-ipc'],
      ['arf history import --from rad', '--from radian'],
      ['arf headless --config sett', '--config settings.toml'],
      ['arf ipc run sett', 'run settings.toml'],
    ]) {
      terminal.type(`${keys.ctrl('u')}${typed}\t`)
      t.truthy(await terminal.sees(new RegExp(`${completed}$`)))
    }
  })
}

test("every command's help names the values of its flags", async (t) => {
  const scratch = new Scratch(t)
  const { stdout: overview } = await scratch.arf(['--help-all'])
  t.regex(overview, /--config FILE .*\n {2}--args /s)
  t.notRegex(overview, /#\d/)
  const commands = [...overview.matchAll(/^ {2}arf (\S+(?: \S+)?) {2}/gm)].map(([, words]) => words.split(' '))
  t.true(commands.length > 25)
  for (const words of commands) t.notRegex((await scratch.arf([...words, '--help'])).stdout, /#\d|^$/, words.join(' '))
})

test('the first help is short, and each command that it names has help of its own', async (t) => {
  const scratch = new Scratch(t)
  const { stdout } = await scratch.arf(['--help'])
  t.true(stdout.split('\n').length < 20)
  const commands = [...stdout.matchAll(/^ {2}arf ([a-z][a-z-]*(?: [a-z-]+)?)/gm)].map(([, words]) => words)
  const groups = /^ +(mcp, .*)/m.exec(stdout)[1].split(/, | or /)
  t.is(commands.length, 4)
  for (const words of [...commands, ...groups])
    t.true((await scratch.arf([...words.split(' '), '--help'])).stdout.includes(`arf ${words}`), words)
})
