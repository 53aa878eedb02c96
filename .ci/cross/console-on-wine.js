// Uses the console for Windows under Wine, from a terminal on this side. Wine counts escape sequences as text, and breaks the line
// wherever that count reaches the window's width. So the window here is too wide for that to happen.
import assert from 'node:assert/strict'
import { homedir } from 'node:os'

import { arfBin, root, Scratch } from '../../__test__/helpers/scratch.js'
import { Terminal } from '../../__test__/helpers/terminal.js'
import { waitFor } from '../../__test__/helpers/wait.js'

const teardowns = []
const t = { teardown: (action) => teardowns.unshift(action) }
const env = { XDG_CACHE_HOME: process.env.XDG_CACHE_HOME ?? `${homedir()}/.cache` }
const terminal = new Terminal(t, new Scratch(t), [`${root}/.ci/cross/wine`, arfBin, '--no-history'], env)
terminal.resize(2000, 30)
try {
  await terminal.sees(/R 4/)
  for (const [line, answer] of [
    ['(x <- 6 * 7)', /\[1\] 42/],
    ['(x <- 0)', /\[1\] 0/],
    [':undo', /Undone/],
    ['x + 1', /\[1\] 43/],
  ]) {
    terminal.type(`${line}\r`)
    await terminal.sees(new RegExp(`${answer.source}[^]*> ?$`))
    assert.match(terminal.screen, new RegExp(`^R [\\d.]+> ${line.replace(/[()*+]/g, '\\$&')}\n${answer.source}`, 'm'))
  }
  terminal.type('q()\r')
  process.exitCode = (await waitFor(() => terminal.exit)).exitCode
  console.log('The console showed each line beside its prompt, answered, and undid a step')
} finally {
  for (const action of teardowns) await action()
}
