// Draws the README's picture from a real session of `arf mcp`. Usage: .ci/stack node scripts/draw-picture.js
import { execFileSync } from 'node:child_process'
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'

import { root } from './setup/run.js'

const CALLS = [
  ['r_eval', { code: 'flights <- arrow::read_parquet("flights.parquet")' }],
  ['r_eval', { code: 'flights <- subset(flights, origin == "JKF"); arrow::write_parquet(flights, "flights.parquet")' }],
  ['r_undo', {}],
  ['r_eval', { code: 'unlink("~/thesis/notes.txt")' }],
  ['r_eval', { code: 'fit <- lme4::lmer(arr_delay ~ dep_delay + (1 | carrier), flights); nobs(fit)' }],
  ['r_script', { name: 'fit' }],
]
const [COLUMNS, CHARACTER_WIDTH, LINE_HEIGHT, MARGIN] = [104, 8.5, 19, 16]
const COLORS = { call: '#79c0ff', reply: '#c9d1d9', background: '#0d1117' }

const home = realpathSync(mkdtempSync(join(tmpdir(), 'arf-picture-')))
try {
  writeFileSync(join(root, 'docs/analysis.svg'), draw(await converse()))
} finally {
  rmSync(home, { recursive: true })
}

/** Returns each line with its kind. */
async function converse() {
  const where = { cwd: join(home, 'study'), env: { PATH: process.env.PATH, HOME: home, LANG: 'C.UTF-8' } }
  mkdirSync(where.cwd)
  mkdirSync(join(home, 'thesis'))
  writeFileSync(join(home, 'thesis/notes.txt'), '')
  execFileSync('Rscript', ['-e', 'arrow::write_parquet(nycflights13::flights, "flights.parquet")'], where)
  const client = new Client({ name: 'picture', version: '1' })
  const args = [join(root, 'bin/arf.cjs'), 'mcp']
  await client.connect(new StdioClientTransport({ command: process.execPath, args, ...where }))
  const lines = []
  for (const [name, input] of CALLS) {
    const { content } = await client.callTool({ name, arguments: input })
    lines.push(...wrap(`> ${[name, ...Object.values(input)].join(' ')}`, 'call'))
    lines.push(...wrap(content[0].text.replaceAll(home, '~'), 'reply'))
  }
  await client.close()
  return lines
}

function wrap(text, kind) {
  const pieces = text.split('\n').flatMap((line) => line.match(new RegExp(`\\S.{0,${COLUMNS - 1}}(?= |$)`, 'g')) ?? [])
  return pieces.map((piece) => ({ text: piece, kind }))
}

function draw(lines) {
  const [width, height] = [COLUMNS * CHARACTER_WIDTH + 2 * MARGIN, lines.length * LINE_HEIGHT + 2 * MARGIN]
  const rows = lines.map(({ text, kind }, at) => {
    const escaped = text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`)
    return `<text x="${MARGIN}" y="${MARGIN + (at + 0.75) * LINE_HEIGHT}" fill="${COLORS[kind]}">${escaped}</text>\n`
  })
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" font-family="Menlo, Consolas, monospace" font-size="14">
<rect width="100%" height="100%" rx="8" fill="${COLORS.background}"/>
${rows.join('')}</svg>
`
}
