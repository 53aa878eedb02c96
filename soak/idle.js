import { once } from 'node:events'
import { connect } from 'node:net'

/** Opens connections that send nothing, and returns a function that closes them. */
export async function openIdle(r, count) {
  const sockets = []
  while (sockets.length < count) {
    sockets.push(connect(r.socket).on('error', () => {}))
    await once(sockets.at(-1), 'connect')
  }
  return () => sockets.forEach((socket) => socket.destroy())
}
