import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'

import { rHomeArgs } from './headless.js'
import { arfBin, Sandbox } from './sandbox.js'

/** The SDK's own client, talking to `arf mcp`. */
export async function startMcp(t, args = [], sandbox = new Sandbox(t)) {
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [arfBin, 'mcp', ...rHomeArgs, ...args],
    cwd: sandbox.cwd,
    env: sandbox.env,
  })
  const client = new Client({ name: 'test', version: '1' })
  // This is where anything on stdout that isn't protocol shows up.
  const protocolErrors = []
  client.onerror = (error) => protocolErrors.push(error)
  await client.connect(transport)
  t.teardown(() => client.close())
  // Having listed them, the client checks each result against its schema.
  const { tools } = await client.listTools()

  const call = async (name, input = {}, options) => {
    const { content, structuredContent, isError } = await client.callTool(
      { name, arguments: input },
      undefined,
      options,
    )
    return { ...structuredContent, text: content[0].text, images: content.slice(1), isError: isError ?? false }
  }
  return {
    client,
    transport,
    sandbox,
    tools,
    protocolErrors,
    call,
    run: (code, options) => call('r_eval', { code }, options),
  }
}
