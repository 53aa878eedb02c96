import { setFlagsFromString } from 'node:v8'

import { McpServer } from '@modelcontextprotocol/server'
import { serveStdio, StdioServerTransport } from '@modelcontextprotocol/server/stdio'

import { limits } from '../protocol/limits.js'
import { version } from '../native/version.js'
import { type Facts, writeInstructions } from '../tools/instructions.js'
import type { ReplyLimits } from '../tools/limits.js'
import type { SoughtTarget } from '../tools/sought-target.js'
import { listTools } from '../tools/table.js'
import { registerTools } from './tools.js'
import type { Workbench } from '../tools/workbench.js'

/** Serves on stdin and stdout until the client goes. */
export async function serve(
  bench: Workbench<SoughtTarget>,
  own: Facts['own'],
  replyLimits: ReplyLimits,
): Promise<void> {
  // V8 interprets a function until it has run many times, and a model makes too few calls for that. With this, every
  // function that a call needs is compiled at its first use, which takes a quarter off a small call.
  setFlagsFromString('--always-sparkplug')
  // The SDK hangs up on a message that is larger than its buffer. That costs the workspace, so the buffer is generous.
  const transport = new StdioServerTransport(process.stdin, process.stdout, { maxBufferSize: limits.settableBytes })
  // The client's first messages decide the version of the protocol, and the SDK may ask for a server for each try.
  const createServer = async () => {
    const facts = { ...(await bench.target.info()), own }
    const server = new McpServer({ name: 'arf', version }, { instructions: writeInstructions(facts) })
    registerTools(server, bench, listTools(facts, replyLimits), replyLimits)
    return server
  }
  serveStdio(createServer, { transport, onerror: ({ message }) => process.stderr.write(`Warning: ${message}\n`) })

  await new Promise<unknown>((resolve) => {
    const closeServer = transport.onclose
    transport.onclose = () => resolve(closeServer?.())
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, resolve)
  })
  await bench.close()
}
