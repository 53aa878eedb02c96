import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js'

import { version } from '../protocol/version.js'
import { registerTools } from './tools.js'
import type { Workbench } from './workbench.js'

/** Serves on stdin and stdout until the client goes. */
export async function serve(bench: Workbench): Promise<void> {
  const server = new McpServer({ name: 'arf', version })
  registerTools(server, bench)

  const gone = new Promise<unknown>((resolve) => {
    process.stdin.on('end', resolve).on('error', resolve)
    process.stdout.on('error', resolve)
    server.server.onclose = () => resolve(undefined)
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, resolve)
  })
  await server.connect(new StdioServerTransport())
  await gone
  await bench.close()
}
