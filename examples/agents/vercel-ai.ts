// R for the Vercel AI SDK 7. Set OPENAI_API_KEY, or put any other provider's model in, and run this with Node 24.
import { openai } from '@ai-sdk/openai'
import { generateText, isStepCount, jsonSchema, tool, type ToolSet } from 'ai'
import { DataFrame, startSession } from 'arf'
import { createTools, type ImagePart } from 'arf/tools'

const r = await startSession({ sandbox: true, recover: true })
await r.set('sales', DataFrame.from({ month: [1, 2, 3], total: [120, 135, 160] }))
const { instructions, tools } = createTools(r)

const toFile = ({ mimeType: mediaType, data }: ImagePart) =>
  ({ type: 'file', mediaType, data: { type: 'data', data } }) as const
const rTools: ToolSet = {}
for (const { name, description, inputSchema, execute } of tools)
  rTools[name] = tool({
    description,
    inputSchema: jsonSchema(inputSchema),
    execute: async (input, { abortSignal }) => (await execute(input, { signal: abortSignal })).content,
    toModelOutput: ({ output: [text, ...images] }) => ({ type: 'content', value: [text, ...images.map(toFile)] }),
  })

const { text } = await generateText({
  model: openai('gpt-5'),
  instructions,
  tools: rTools,
  stopWhen: isStepCount(20),
  prompt: 'Plot the sales, and describe the trend.',
})
console.log(text)
await r.close()
