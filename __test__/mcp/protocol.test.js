import { Client } from '@modelcontextprotocol/client'
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'

import { rHomeArgs } from '../helpers/headless.js'
import { startMcp } from '../helpers/mcp.js'
import { arfBin, Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

for (const [version, options] of [
  ['2024-11-05', { supportedProtocolVersions: ['2024-11-05'] }],
  ['2025-06-18', { supportedProtocolVersions: ['2025-06-18'] }],
  ['2026-07-28', { versionNegotiation: { mode: { pin: '2026-07-28' } } }],
]) {
  test(`version ${version} of the protocol has results, progress and cancellation`, async (t) => {
    const { cwd, env } = new Scratch(t)
    const client = new Client({ name: 'test', version: '1' }, options)
    t.teardown(() => client.close())
    await client.connect(
      new StdioClientTransport({ command: process.execPath, args: [arfBin, 'mcp', ...rHomeArgs], cwd, env }),
    )
    t.is(client.getNegotiatedProtocolVersion(), version)
    const run = (code, callOptions) => client.callTool({ name: 'r_eval', arguments: { code } }, callOptions)

    const controller = new AbortController()
    const onprogress = ({ message }) => message === '20%' && controller.abort()
    await t.throwsAsync(run('x <- 42; cat("10%\\r20%"); repeat {}', { signal: controller.signal, onprogress }))
    const { content, structuredContent, _meta } = await run('plot(x); x')
    t.like(content, [{ type: 'text' }, { type: 'image' }])
    t.regex(content[0].text, /\[1] 42/)
    t.is(structuredContent, undefined)
    t.like(_meta['arf/result'], { status: 'done', parts: [{ status: 'interrupted' }, { output: '[1] 42\n' }] })
  })
}

test("a message past the SDK's default size is served", async (t) => {
  const { run } = await startMcp(t)
  t.is((await run(`${`#${'x'.repeat(1022)}\n`.repeat(11 * 1024)}1`)).text, '[1] 1')
})

test('bad arguments are refused by name', async (t) => {
  const { client } = await startMcp(t)
  const { isError, content } = await client.callTool({ name: 'r_eval', arguments: { code: 1 } })
  t.true(isError)
  t.regex(content[0].text, /code.*expected string/)
})
