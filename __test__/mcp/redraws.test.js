import { readFileSync } from 'node:fs'

import xterm from '@xterm/headless'
import fc from 'fast-check'

import { TerminalLine } from '../../dist/tools/terminal-line.js'
import { startHeadless } from '../helpers/headless.js'
import { runToEnd, runUntilOutput, startMcp, WAIT_FOR_GO } from '../helpers/mcp.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

const BAR = 'bar <- txtProgressBar(0, 100, style = 3); for (i in 1:100) setTxtProgressBar(bar, i); close(bar)'
const ERASING = String.raw`cat("a long frame\rshort\033[K\n")`

function show(pieces) {
  const line = new TerminalLine()
  return pieces.map((piece) => line.write(piece)).join('') + line.end()
}

test('lines come out as in a real terminal, however the text was cut', async (t) => {
  const escapes = ['K', '0K', '1K', '2K', 'G', '4G', 'D', '3D', 'C', '2C'].map((command) => `\x1b[${command}`)
  const token = fc.constantFrom(...escapes, '\r', '\r', '\b', '\n', 'a', 'bcd', 'efghij', ' ', '語', 'e\u0301')
  const trimmed = (lines) =>
    lines
      .map((line) => line.trimEnd())
      .join('\n')
      .trimEnd()
  await fc.assert(
    fc.asyncProperty(fc.array(fc.array(token, { maxLength: 5 }), { maxLength: 8 }), async (groups) => {
      const pieces = groups.map((tokens) => tokens.join(''))
      const terminal = new xterm.Terminal({ cols: 300, rows: 41, convertEol: true, allowProposedApi: true })
      await new Promise((resolve) => terminal.write(pieces.join(''), resolve))
      const rows = Array.from({ length: 41 }, (_, row) => terminal.buffer.active.getLine(row).translateToString())
      terminal.dispose()
      t.is(trimmed(show(pieces).split('\n')), trimmed(rows))
    }),
    { seed: 1, numRuns: 400 },
  )
})

test('text that redraws nothing is left as it is', (t) => {
  const text = `a\tb  \n\n${'long '.repeat(20_000)}\nend `
  t.is(show(text.match(/[^]{1,1000}/g)), text)
  t.is(show(['a \r\nb \r', '\n']), 'a \nb \n')
})

test('little is held back, whatever is written', (t) => {
  const hold = (piece) => {
    const line = new TerminalLine()
    for (let count = 0; count < 100; count++) line.write(piece.repeat(400))
    return line.text.length
  }
  for (const piece of ['x', '\u0301', 'xy\b', '\x1b[99999999999Cx']) t.true(hold(piece) <= 16_384)
  t.is(hold('\rframe'), 5)
  t.is(hold('\x1b[2Kx'), 501)
})

test('a line that is taken unfinished gives only its news, or all of it once it is redrawn', (t) => {
  const line = new TerminalLine()
  const news = ['Step', ' 1', '\r', 'Step 10', '', '\r\x1b[K', 'ok', '!\nnext'].map(
    (piece) => line.write(piece) + line.takeNews(),
  )
  t.deepEqual(news, ['Step', ' 1', '', 'Step 10', '', '', 'ok', '!\nnext'])
})

test('progress bars cost a line each, and push nothing out of the reply', async (t) => {
  const { run } = await startMcp(t)
  const { text, files } = await run(`${BAR}; cat("the result\\n"); ${BAR}`)
  t.regex(text, /^ {2}\|=+\| 100%\nthe result\n {2}\|=+\| 100%\n\[made bar.*$/)
  t.deepEqual(files, [])
  t.is((await run(`${ERASING}; message("50%\\b\\b\\b100%")`)).text, 'short\n100%')

  const long = await run('for (i in 1:5000) cat("working\\r", i, "       \\n", sep = "")')
  t.true(readFileSync(long.files[0], 'utf8') === Array.from({ length: 5000 }, (_, index) => `${index + 1}\n`).join(''))
})

test('a bar that spans replies shows its latest frame in each', async (t) => {
  const { run, scratch } = await startMcp(t, ['--wait', '300'])
  t.is((await runUntilOutput(run, `cat("\\r10% of it\\r20%"); ${WAIT_FOR_GO}; cat("\\r99%\\n")`)).output, '20% of it')
  t.is((await run('')).output, '')
  scratch.write('work/go', '')
  t.is((await runToEnd(run, '')).output, '99% of it\n')
})

test('an answer ends the line that asked for it', async (t) => {
  const { run } = await startMcp(t)
  await run('cat("a long question"); invisible(readline()); cat("\\rok")')
  t.is((await run('yes')).output, 'ok')
})

test('an attached session redraws too, and its other clients get their text as it was', async (t) => {
  const scratch = new Scratch(t)
  const r = await startHeadless(t, [], { scratch })
  const { run } = await startMcp(t, ['--attach'], scratch)
  t.is((await run(ERASING)).text, 'short')
  t.is((await r.result('evaluate', { code: ERASING, visible: true })).stdout, 'a long frame\rshort\n')
  await r.result('shutdown')
  t.true((await r.child.done).stdout.includes('a long frame\rshort\n'))
})
