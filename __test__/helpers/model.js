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

/**
 * The same for Anthropic's Messages API, where each of `turns` is the tool call that the model answers with. A client
 * makes other requests on the side, with no tools, which `requests` leaves out.
 */
export async function mockClaude(t, turns) {
  const requests = []
  const { port } = await serve(t, async (request, response) => {
    if (!/^\/v1\/messages(\?|$)/.test(request.url)) return response.writeHead(404).end()
    const body = await json(request)
    const call = body.tools?.length > 0 ? turns[requests.push(body) - 1]?.(body) : undefined
    const usage = { input_tokens: 1, output_tokens: 1 }
    const [block, delta] = call
      ? [
          { type: 'tool_use', id: `toolu_${requests.length}`, name: call.name, input: {} },
          { type: 'input_json_delta', partial_json: JSON.stringify(call.input) },
        ]
      : [
          { type: 'text', text: '' },
          { type: 'text_delta', text: 'Done.' },
        ]
    const message = { id: `msg_${requests.length}`, type: 'message', role: 'assistant', model: body.model, usage }
    const events = [
      { type: 'message_start', message: { ...message, content: [] } },
      { type: 'content_block_start', index: 0, content_block: block },
      { type: 'content_block_delta', index: 0, delta },
      { type: 'content_block_stop', index: 0 },
      { type: 'message_delta', delta: { stop_reason: call ? 'tool_use' : 'end_turn' }, usage },
      { type: 'message_stop' },
    ]
    response.writeHead(200, { 'content-type': 'text/event-stream' })
    response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(''))
  })
  return { url: `http://127.0.0.1:${port}`, requests }
}
