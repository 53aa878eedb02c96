// Talks JSON-RPC to a child process. To stay in one file, the child is this same script.
import { fileURLToPath } from 'node:url'

import { encodeFrame, FrameDecoder, notification, parseMessage, request, success } from 'arf/jsonrpc'
import { open } from 'arf/subprocess'

if (process.argv[2] === 'serve') {
  const decoder = new FrameDecoder()
  for await (const chunk of process.stdin) {
    for (const frame of decoder.push(chunk)) {
      const { id, params } = parseMessage(frame).message
      process.stdout.write(encodeFrame(notification('log', { text: 'adding' })))
      process.stdout.write(encodeFrame(success(id, params.a + params.b)))
    }
  }
} else {
  const child = await open([process.execPath, fileURLToPath(import.meta.url), 'serve'])
  try {
    await child.write(encodeFrame(request(1, 'add', { a: 2, b: 3 })))
    // One deadline covers the whole wait, however many other messages come first.
    const deadline = performance.now() + 10_000
    for (let frame; (frame = await child.next({ deadline }));) {
      const { type, message } = parseMessage(frame)
      if (type !== 'success' || message.id !== 1) continue
      console.log(`2 + 3 = ${message.result}`)
      break
    }
  } finally {
    console.log(`cleanup: ${(await child.close()).outcome}`)
  }
}
