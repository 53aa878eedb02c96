// R as a tool for the Vercel AI SDK. The model is the SDK's mock, so this runs offline: put a real one in its place.
import { generateText, stepCountIs, tool } from 'ai'
import { MockLanguageModelV3 } from 'ai/test'
import { RError, startSession } from 'arf'
import * as z from 'zod'

const r = await startSession()

const runR = tool({
  description: 'Run R code. Variables persist between calls.',
  inputSchema: z.object({ code: z.string() }),
  async execute({ code }, { abortSignal }) {
    try {
      const { stdout, stderr, value } = await r.eval(code, { signal: abortSignal, timeout: 60_000 })
      return { stdout, stderr, value }
    } catch (error) {
      if (!(error instanceof RError)) throw error
      // A model that sees the error can correct its code.
      return { error: error.message, traceback: error.traceback, stdout: error.stdout }
    }
  },
})

const model = new MockLanguageModelV3({
  async doGenerate({ prompt }) {
    const answer = prompt.find(({ role }) => role === 'tool')?.content[0].output.value
    const call = { type: 'tool-call', toolCallId: '1', toolName: 'runR', input: '{"code": "mean(mtcars$mpg)"}' }
    return {
      content: [answer ? { type: 'text', text: `R said: ${answer.value}` } : call],
      finishReason: { unified: answer ? 'stop' : 'tool-calls' },
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: [],
    }
  },
})

const { text } = await generateText({
  model,
  tools: { runR },
  stopWhen: stepCountIs(5),
  prompt: 'What is the mean mpg?',
})
console.log(text)
await r.close()
