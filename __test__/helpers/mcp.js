import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js'

import { rHomeArgs } from './headless.js'
import { arfBin, Scratch } from './scratch.js'

/**
 * The SDK's own client, talking to `arf mcp`, which is run `through` another command if one is given. With `onQuestion`
 * it can ask its user.
 */
export async function startMcp(t, args = [], scratch = new Scratch(t), through = [], onQuestion = undefined) {
  const [command, ...rest] = [...through, process.execPath, arfBin, 'mcp', ...rHomeArgs, ...args]
  const transport = new StdioClientTransport({
    command,
    args: rest,
    stderr: 'pipe',
    cwd: scratch.cwd,
    env: scratch.env,
  })
  const client = new Client({ name: 'test', version: '1' }, { capabilities: onQuestion && { elicitation: {} } })
  if (onQuestion) client.setRequestHandler(ElicitRequestSchema, onQuestion)
  // This is where anything on stdout that isn't protocol shows up.
  const protocolErrors = []
  client.onerror = (error) => protocolErrors.push(error)
  await client.connect(transport)
  t.teardown(() => client.close())
  const { tools } = await client.listTools()

  const call = async (name, input = {}, options) => {
    const { content, _meta, isError, ...others } = await client.callTool({ name, arguments: input }, undefined, options)
    // A client that finds `structuredContent` shows its model nothing else.
    t.deepEqual(others, {})
    return { ..._meta['arf/result'], text: content[0].text, images: content.slice(1), isError: isError ?? false }
  }
  return {
    client,
    transport,
    scratch,
    tools,
    protocolErrors,
    call,
    run: (code, options) => call('r_eval', { code }, options),
  }
}

/** R code that runs until the test writes `work/go`. */
export const WAIT_FOR_GO = 'while (!file.exists("go")) Sys.sleep(0.01)'

/** Sends the code, and waits again for as long as the reply is only that it is running with nothing to show. */
export async function runUntilOutput(run, code) {
  let reply = await run(code)
  while (reply.status === 'running' && !reply.output) reply = await run('')
  return reply
}

/** Sends the code, and waits again until it no longer runs. Returns the last reply, with the text and output of all. */
export async function runToEnd(run, code) {
  let reply = await run(code)
  while (reply.status === 'running') {
    const next = await run('')
    reply = { ...next, text: `${reply.text}\n${next.text}`, output: reply.output + next.output }
  }
  return reply
}
