// Clients that behave badly, while a well-behaved client must go on getting its replies.
import assert from 'node:assert/strict'
import { connect } from 'node:net'
import { text } from 'node:stream/consumers'
import { setTimeout } from 'node:timers/promises'

import { bodyOf, sendRaw } from '../../__test__/helpers/rpc.js'
import { mebibytes } from '../../bench/proc.js'
import { openIdle } from '../idle.js'

const asHttp = (body) => `POST / HTTP/1.1\r\nConnection: close\r\nContent-Length: ${body.length}\r\n\r\n${body}`

export async function trickle(trial) {
  const r = await trial.start()
  const dribble = async () => {
    const request = trial.ledger.request()
    const socket = connect(r.socket)
    const response = text(socket)
    for (const character of trial.random(2) ? request.body : asHttp(request.body)) {
      socket.write(character)
      await setTimeout(trial.random(4))
    }
    assert.ok(trial.ledger.check(request, bodyOf(await response)).result)
  }
  await Promise.all([...Array.from({ length: 50 }, dribble), trial.ledger.ask(r)])
  await trial.finish(r)
}

export async function neverRead(trial) {
  // With a small heap the peak is what the server holds, and not how much garbage V8 chooses to leave lying.
  const r = await trial.start([], { env: { NODE_OPTIONS: '--max-old-space-size=96' } })
  const sockets = []
  // Together the replies are twice what the server will hold.
  while (sockets.length < 64) {
    const socket = connect(r.socket).on('error', () => {})
    sockets.push(socket.pause())
    await new Promise((resolve) => socket.write(trial.ledger.request('cat(strrep("x", 2^23))').body, resolve))
    assert.ok((await trial.ledger.ask(r)).result)
  }
  const peak = mebibytes(r.child.pid, 'VmHWM')
  assert.ok(peak < 512, `${peak} MiB`)
  sockets.forEach((socket) => socket.destroy())
  await trial.finish(r)
  return `peak ${Math.round(peak)} MiB`
}

export async function idleConnections(trial) {
  const r = await trial.start()
  const close = await openIdle(r, 1000)
  await trial.finish(r)
  close()
}

export async function fullQueue(trial) {
  const r = await trial.start()
  const busy = await r.occupy()
  const [queueLength, extra] = [1024, 40]
  const replies = []
  while (replies.length < queueLength + extra) {
    replies.push(trial.ledger.ask(r))
    // The kernel limits how many connections wait to be accepted, so this pauses until the server has taken them.
    if (replies.length % 100 === 0) await r.result('session')
  }
  assert.equal((await replies.at(-1)).error.code, -32013)
  await busy.release()
  assert.equal((await Promise.all(replies)).filter(({ result }) => result).length, queueLength)
  await trial.finish(r)
}

export async function garbage(trial) {
  const r = await trial.start()
  const chunked = (body) =>
    `POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n${body.length.toString(16)}\r\n${body}\r\n0\r\n\r\n`
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'history', params: { limit: 1, grep: 'a"\\' } })
  for (let count = trial.isShort ? 2000 : 50_000; count > 0; count--) {
    const bytes = [...Buffer.from(trial.pick([body, asHttp(body), chunked(body)]))]
    for (let edits = 1 + trial.random(3); edits > 0; edits--)
      bytes.splice(trial.random(bytes.length), trial.random(3), trial.random(256))
    const response = await sendRaw(r.socket, Buffer.from(bytes), { halfClose: true })
    assert.match(response, /^(HTTP\/1\.1 20[04] |$)/)
  }
  await trial.finish(r)
}
