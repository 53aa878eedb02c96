// R for LangChain.js. Set OPENAI_API_KEY, or put any other provider's model in, and run this with Node 24.
import { ChatOpenAI } from '@langchain/openai'
import { DataFrame, startSession } from 'arf'
import { createTools, type ToolResult } from 'arf/tools'
import { createAgent, tool } from 'langchain'

const r = await startSession({ sandbox: true, recover: true })
await r.set('sales', DataFrame.from({ month: [1, 2, 3], total: [120, 135, 160] }))
const { instructions, tools } = createTools(r)

// LangChain would send a list that has only text as JSON.
const toContent = ({ content }: ToolResult) => (content.length > 1 ? content : content[0].text)
const rTools = tools.map(({ execute, inputSchema: schema, ...named }) =>
  tool(async (input, { signal }) => toContent(await execute(input, { signal })), { ...named, schema }),
)

// OpenAI's older Chat Completions API takes no images from a tool.
const model = new ChatOpenAI({ model: 'gpt-5', useResponsesApi: true })
const agent = createAgent({ model, systemPrompt: instructions, tools: rTools })
const { messages } = await agent.invoke({ messages: 'Plot the sales, and describe the trend.' })
console.log(messages.at(-1)?.text)
await r.close()
