// Measures arf beside its peers in one run. Usage: npm run bench [-- [--json] [ROW...]]
// A row's name may end in `*`.
import { execFileSync } from 'node:child_process'
import { cpus } from 'node:os'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'

import { Absent, Rig } from './rig.js'
import analysis from './rows/analysis.js'
import bulk from './rows/bulk.js'
import copies from './rows/copies.js'
import files from './rows/files.js'
import idle from './rows/idle.js'
import latency from './rows/latency.js'
import replies from './rows/replies.js'
import scripts from './rows/scripts.js'
import start from './rows/start.js'
import tables from './rows/tables.js'
import users from './rows/users.js'
import { jobs } from './scaling.js'

const { values, positionals } = parseArgs({ options: { json: { type: 'boolean' } }, allowPositionals: true })
const isWanted = (id) =>
  positionals.length === 0 ||
  positionals.some((name) => (name.endsWith('*') ? id.startsWith(name.slice(0, -1)) : id === name))
const output = (command, args) => execFileSync(command, args, { encoding: 'utf8' })

const machine = `${cpus().length} cores of ${cpus()[0].model}, Node ${process.versions.node}, R ${output('Rscript', ['-e', 'cat(format(getRversion()))'])}`
const rows = []
for (const row of [analysis, replies, latency, start, copies, users, scripts, files, bulk, tables, idle]
  .flat()
  .filter(({ id }) => isWanted(id)))
  rows.push(await measure(row))
const scaling = isWanted('scaling')
  ? Object.entries(jobs).map(([job, { size }]) => ({ job, size, once: runJob(job, 1), tenfold: runJob(job, 10) }))
  : []

if (values.json) console.log(JSON.stringify({ machine, rows, scaling }, null, 2))
else printTables()

async function measure({ run, ...row }) {
  console.error(`Measuring ${row.id}`)
  const rig = new Rig()
  try {
    const [ours, theirs, byPace] = await run(rig, isWanted)
    const met = row.reach ? ours.median <= row.reach * theirs.median : ours.median <= theirs.median + row.mostAbove
    return { ...row, ours, theirs, met, byPace }
  } catch (error) {
    if (!(error instanceof Absent)) throw error
    return { ...row, skipped: error.message }
  } finally {
    await rig.end()
  }
}

function runJob(job, times) {
  return JSON.parse(output(process.execPath, [fileURLToPath(new URL('scaling.js', import.meta.url)), job, times]))
}

function printTables() {
  const round = (number) => String(Number(number.toPrecision(3)))
  const figures = ({ median, p99, samples }) => (samples > 1 ? `${round(median)} (${round(p99)})` : round(median))
  const describe = ({ work, peer, reach, mostAbove, ours, theirs, met, skipped }) => {
    if (skipped) return [work, '', peer, '', `Skipped: ${skipped}`, '']
    const result = reach ? `${round(ours.median / theirs.median)}×` : `+${round(ours.median - theirs.median)}`
    return [
      work,
      figures(ours),
      peer,
      figures(theirs),
      result,
      `${reach ? `${round(reach)}×` : `+${mostAbove}`}${met ? '' : ', missed'}`,
    ]
  }
  const cost = ({ ms, mebibytes }) => `${round(ms)} ms, ${Math.round(mebibytes)} MiB`
  console.log(`${machine}. Medians in ms, with the 99th percentile in brackets.`)
  printTable(['Work', 'arf', 'Peer', 'Its figure', 'Result', 'Goal'], rows.map(describe))
  printTable(
    ['After a pause, and back to back', 'arf', 'mcp-console', 'Plain R'],
    rows
      .filter(({ byPace }) => byPace)
      .map(({ work, byPace: { paused, hurried } }) => [
        work,
        ...Object.keys(paused).map((name) => `${round(paused[name])}, ${round(hurried[name])}`),
      ]),
  )
  printTable(
    ['Job', 'Once', 'Ten times the size'],
    scaling.map(({ size, once, tenfold }) => [size, cost(once), cost(tenfold)]),
  )
}

function printTable(header, body) {
  if (body.length === 0) return
  const widths = header.map((_, column) => Math.max(...[header, ...body].map((cells) => cells[column].length)))
  const lines = [header, widths.map((width) => '-'.repeat(width)), ...body]
  console.log(
    `\n${lines.map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`).join('\n')}`,
  )
}
