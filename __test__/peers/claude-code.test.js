// The real Claude Code, with a mock model.
import { mkdirSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'

import { agentShell } from '../helpers/agent.js'
import { WAIT_FOR_GO } from '../helpers/mcp.js'
import { mockClaude } from '../helpers/model.js'
import { arfBin, root } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

const claude = join(root, `__test__/peers/node_modules/@anthropic-ai/claude-code-linux-${process.arch}/claude`)

/** A user who has `claude` and `arf` on PATH. */
function makeUser(t) {
  const { scratch } = agentShell(t)
  mkdirSync(scratch.path('bin'))
  symlinkSync(claude, scratch.path('bin/claude'))
  symlinkSync(arfBin, scratch.path('bin/arf'))
  Object.assign(scratch.env, {
    PATH: `${scratch.path('bin')}:${scratch.env.PATH}`,
    SHELL: '/bin/bash',
    ANTHROPIC_API_KEY: 'none',
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    DISABLE_AUTOUPDATER: '1',
    DISABLE_TELEMETRY: '1',
  })
  return scratch
}

/** Returns the first request that the model got, and the result of each of its calls. */
async function converse(t, scratch, allowedTools, turns, env) {
  const { url, requests } = await mockClaude(t, turns)
  const args = ['--print', 'Look at cars', '--permission-mode', 'default', '--allowedTools', ...allowedTools]
  const result = await scratch.run('claude', args, { env: { ANTHROPIC_BASE_URL: url, ...env } })
  t.like(result, { code: 0, stdout: 'Done.\n' })
  return { first: requests[0], results: resultsIn(requests.at(-1)) }
}

function resultsIn({ messages }) {
  const results = messages.flatMap(({ content }) => content).filter(({ type }) => type === 'tool_result')
  return results.map(({ content, is_error = false }) => {
    const parts = typeof content === 'string' ? [{ text: content }] : content
    const images = parts.flatMap(({ source }) => source?.media_type ?? [])
    return { text: parts.map(({ text = '' }) => text).join(''), images, isError: is_error }
  })
}

const call = (name, input) => () => ({ name, input })

test('once Claude Code is set up, R has the project, and the model gets its text and images', async (t) => {
  const scratch = makeUser(t)
  for (const said of [/^Added/, /already/]) t.regex((await scratch.arf(['mcp', 'install', 'claude'])).stdout, said)
  const { first, results } = await converse(
    t,
    scratch,
    ['mcp__r'],
    [
      call('mcp__r__r_eval', { code: 'd <- cars; plot(d); getwd()' }),
      call('mcp__r__r_eval', { code: 'plot(d$dist)\nmean(d$speed) + oops' }),
      call('mcp__r__r_inspect', { name: 'd' }),
      call('mcp__r__r_eval', { code: 'writeLines("x", "../outside")' }),
    ],
  )
  const [plotted, failed, inspected, refused] = results
  t.regex(JSON.stringify(first), /r_undo puts the workspace back.*don't look for a way round/)
  t.like(plotted, { images: ['image/png'], isError: false })
  t.true(plotted.text.includes(`[1] "${scratch.cwd}"`))
  t.regex(failed.text, /object 'oops' not found/)
  t.like(failed, { images: ['image/png'] })
  t.regex(inspected.text, /speed <numeric> 4 to 25/)
  t.regex(refused.text, /The sandbox refused to write/)
  t.false(scratch.has('outside'))
})

test("Claude Code's own timeout leaves the code running", async (t) => {
  const scratch = makeUser(t)
  await scratch.arf(['mcp', 'install', 'claude'])
  const turns = [
    call('mcp__r__r_eval', { code: `${WAIT_FOR_GO}; cat("fini", "shed", sep = "")` }),
    () => scratch.write('work/go', '') && { name: 'mcp__r__r_eval', input: { code: '' } },
  ]
  const [timedOut, waited] = (await converse(t, scratch, ['mcp__r'], turns, { MCP_TOOL_TIMEOUT: '3000' })).results
  t.regex(timedOut.text, /timed out/)
  t.regex(waited.text, /: done]\nfinished\n/)
})

test('Claude Code finds the skill, opens a plot, and loses no work to the timeout of its shell', async (t) => {
  const scratch = makeUser(t)
  await scratch.arf(['agent', 'skill', '--install'])
  const plotPath = (request) => /\[plot: (.*)]/.exec(resultsIn(request).at(-1).text)[1]
  const turns = [
    call('Skill', { skill: 'arf' }),
    call('Bash', { command: `arf agent eval '${WAIT_FOR_GO}; plot(cars); nrow(cars)'`, timeout: 3000 }),
    () => scratch.write('work/go', '') && { name: 'Bash', input: { command: "arf agent eval ''" } },
    (request) => ({ name: 'Read', input: { file_path: plotPath(request) } }),
  ]
  const allowed = ['Skill', 'Bash(arf agent:*)', 'Read']
  const { first, results } = await converse(t, scratch, allowed, turns, { CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: '1' })
  const [skill, timedOut, waited, read] = results
  t.regex(JSON.stringify(first), /arf: Run R code in a live, sandboxed R session/)
  t.false(skill.isError)
  t.regex(timedOut.text, /timed out/)
  t.regex(waited.text, /: done, 1 plot]\n\[1] 50\n/)
  t.like(read, { images: ['image/png'] })
})
