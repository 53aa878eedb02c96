import { randomUUID } from 'node:crypto'
import { connect } from 'node:net'
import { text } from 'node:stream/consumers'

import { bodyOf, rpc } from './rpc.js'
import { arfBin, Scratch } from './scratch.js'
import { waitFor } from './wait.js'

/** Set this to run the tests against an R other than the one on PATH. */
export const rHomeArgs = process.env.ARF_TEST_R_HOME ? ['--r-home', process.env.ARF_TEST_R_HOME] : []

/** A session that runs anything. */
export function startUnrestricted(t, args = [], options) {
  return startHeadless(t, ['--ipc-eval-unrestricted', ...args], options)
}

/** `wrapper` is a command that ends by running its arguments. */
export async function startHeadless(
  t,
  args = [],
  { scratch = new Scratch(t), chooseR = true, wrapper = [], ...options } = {},
) {
  const [command, ...rest] = [
    ...wrapper,
    process.execPath,
    arfBin,
    'headless',
    '--json',
    ...(chooseR ? rHomeArgs : []),
    ...args,
  ]
  const child = scratch.spawn(command, rest, options)
  await waitFor(
    () => child.out.includes('\n') || child.exitCode !== null,
    () => `readiness; stderr has: ${child.err}`,
  )
  if (!child.out) throw new Error(`arf headless failed: ${(await child.done).stderr}`)
  return new Client(scratch, JSON.parse(child.out.split('\n')[0]), child)
}

export class Client {
  constructor(scratch, info, child) {
    Object.assign(this, { scratch, info, child, socket: info.socket_path })
  }

  rpc(method, params) {
    return rpc(this.socket, method, params)
  }

  async result(method, params) {
    const { result, error } = await this.rpc(method, params)
    if (error) throw new Error(`${method} failed: ${JSON.stringify(error).slice(0, 1000)}`)
    return result
  }

  evaluate(code, params) {
    return this.result('evaluate', { code, ...params })
  }

  async value(code) {
    const { value, error } = await this.evaluate(code)
    if (error !== null) throw new Error(`R failed: ${error}`)
    return value
  }

  /** What `cat()` prints for the expression. */
  async text(expression) {
    return (await this.evaluate(`cat(${expression})`)).stdout
  }

  async rPid() {
    return Number(await this.text('Sys.getpid()'))
  }

  async loadNative() {
    await this.value(`dyn.load("${this.scratch.compileNative()}")`)
  }

  /** Starts the code, and returns `{ reply }` once R has reached it. */
  async begin(code, params) {
    const flag = `begun-${randomUUID()}`
    const reply = this.rpc('evaluate', { code: `{ file.create("${this.scratch.path(flag)}"); ${code} }`, ...params })
    // A test that kills the server has no use for the reply.
    reply.catch(() => {})
    await waitFor(() => this.scratch.has(flag))
    return { reply }
  }

  /** Keeps R busy until `release()`. */
  async occupy() {
    const gate = `gate-${randomUUID()}`
    const { reply } = await this.begin(`while (!file.exists("${this.scratch.path(gate)}")) Sys.sleep(0.01)`)
    return { reply, release: () => this.scratch.write(gate, '') && reply }
  }

  /** Returns `{ reply }` once the server has accepted the request. */
  async enqueue(method, params) {
    const socket = connect({ path: this.socket })
    await new Promise((resolve) => socket.write(JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }), resolve))
    const reply = text(socket).then(bodyOf)
    reply.catch(() => {})
    // The server reads connections in the order in which they came.
    await this.rpc('session')
    return { reply, socket }
  }
}
