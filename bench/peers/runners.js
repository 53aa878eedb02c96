// Three ways to run a model's R code. Each start returns a function from code to the reply's text, with `<image>` for each
// plot. The servers run with their defaults, so with their sandboxes, and all three draw plots at arf's default size.
import { mkdtempSync } from 'node:fs'
import { join } from 'node:path'

import { arfBin } from '../rig.js'
import { openMcp } from './clients.js'

const PLOT = { inches: 7, dpi: 120 }

export const newProject = (rig) => mkdtempSync(join(rig.folder, 'project-'))

/** `tool` is a call to make in place of the code. */
export async function startArf(rig, cwd = newProject(rig)) {
  const call = await openMcp(rig, process.execPath, [arfBin, 'mcp'], { cwd })
  return Object.assign((code, tool) => call(...(tool ?? ['r_eval', { code }])), { stop: call.stop })
}

export const needMcpConsole = (rig) => rig.need('mcp-console', 'mcp-console', ['--version'])

export async function startMcpConsole(rig, cwd = newProject(rig)) {
  const call = await openMcp(rig, 'mcp-console', ['serve', '--writable-root', cwd], { cwd })
  return Object.assign((r) => call('send', { r }), { stop: call.stop })
}

export const MCP_CONSOLE_PLOT_SIZE = `options(console.plot.width_in = ${PLOT.inches}, console.plot.height_in = ${PLOT.inches}, console.plot.dpi = ${PLOT.dpi})`

/** R's own console on a pipe. It prints as wide as arf does, goes on after an error, and finishes each plot's file. */
export async function startPlainR(rig) {
  const r = rig.spawn('sh', ['-c', 'exec R --no-echo --no-save 2>&1'], { cwd: newProject(rig) })
  const send = async (code) => {
    r.stdin.write(`${code}\nif (.Device != "null device") { dev.off(); cat("<image>\\n") }; cat("<end>\\n")\n`)
    let text = ''
    for (let line; (line = await r.nextLine()) !== '<end>';) text += `${line}\n`
    return text
  }
  await send(`options(
    width = 120, error = expression(NULL), rlang_backtrace_on_error = "none", pager = function(files, ...) writeLines(readLines(files)),
    device = function() png(tempfile(), ${PLOT.inches}, ${PLOT.inches}, units = "in", res = ${PLOT.dpi})
  )`)
  return send
}
