// R for the OpenAI Agents SDK. Set OPENAI_API_KEY, and run this with Node 24.
import { Agent, run, tool } from '@openai/agents'
import { DataFrame, startSession } from 'arf'
import { createTools, type ToolResult } from 'arf/tools'

const r = await startSession({ sandbox: true, recover: true })
await r.set('sales', DataFrame.from({ month: [1, 2, 3], total: [120, 135, 160] }))
const { instructions, tools } = createTools(r)

const toPart = (part: ToolResult['content'][number]) =>
  part.type === 'text' ? part : { type: 'image', image: `data:${part.mimeType};base64,${part.data}` }
const rTools = tools.map(({ execute, inputSchema, ...named }) =>
  tool({
    ...named,
    parameters: { ...inputSchema, additionalProperties: true },
    strict: false,
    execute: async (input, _, details) => (await execute(input, { signal: details?.signal })).content.map(toPart),
  }),
)

const agent = new Agent({ name: 'Analyst', model: 'gpt-5', instructions, tools: rTools })
const { finalOutput } = await run(agent, 'Plot the sales, and describe the trend.')
console.log(finalOutput)
await r.close()
