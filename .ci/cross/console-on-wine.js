// Uses the console for Windows under Wine, from a terminal on this side. Wine wraps lines in the wrong places, since it counts
// escape sequences as text. So this checks what R answers, and not how the screen looks.
import { homedir } from 'node:os'

import { arfBin, root, Scratch } from '../../__test__/helpers/scratch.js'
import { Terminal } from '../../__test__/helpers/terminal.js'
import { waitFor } from '../../__test__/helpers/wait.js'

const teardowns = []
const t = { teardown: (action) => teardowns.unshift(action) }
const env = { XDG_CACHE_HOME: process.env.XDG_CACHE_HOME ?? `${homedir()}/.cache` }
const terminal = new Terminal(t, new Scratch(t), [`${root}/.ci/cross/wine`, arfBin, '--no-history'], env)
try {
  await terminal.sees(/R 4/)
  for (const [line, answer] of [
    ['(x <- 6 * 7)', /\[1\] 42/],
    ['(x <- 0)', /\[1\] 0/],
    [':undo', /Undone/],
    ['x + 1', /\[1\] 43/],
  ]) {
    terminal.type(`${line}\r`)
    await terminal.sees(answer)
  }
  terminal.type('q()\r')
  process.exitCode = (await waitFor(() => terminal.exit)).exitCode
  console.log('The console answered, and undid a step')
} finally {
  for (const action of teardowns) await action()
}
