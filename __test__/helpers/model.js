import { json } from 'node:stream/consumers'

import { serve } from './sandbox.js'

/**
 * A mock of OpenAI's Responses API on loopback. Each of `turns` gets the request, and returns the item that the model
 * answers with. `requests` collects what the model was sent.
 */
export async function mockModel(t, turns) {
  const requests = []
  const { port } = await serve(t, async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(404).end()
    const body = await json(request)
    const id = `response-${requests.push(body)}`
    const item = turns[requests.length - 1]?.(body) ?? {
      type: 'message',
      id: `msg_${id}`,
      role: 'assistant',
      content: [{ type: 'output_text', text: 'Done.', annotations: [] }],
    }
    if (!body.stream) {
      const usage = { input_tokens: 1, output_tokens: 1, total_tokens: 2 }
      const whole = {
        id,
        object: 'response',
        created_at: 0,
        model: body.model,
        status: 'completed',
        output: [item],
        usage,
      }
      return response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(whole))
    }
    const events = [
      { type: 'response.created', response: { id } },
      { type: 'response.output_item.done', item },
      { type: 'response.completed', response: { id } },
    ]
    response.writeHead(200, { 'content-type': 'text/event-stream' })
    response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(''))
  })
  return { url: `http://127.0.0.1:${port}/v1`, requests }
}
