// Rserve on a Unix socket, through a minimal client of its QAP1 protocol.
import { once } from 'node:events'
import { connect } from 'node:net'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'

const commands = { eval: 0x03, set: 0x20 }
const types = {
  string: 4,
  object: 10,
  list: 16,
  tagged: 21,
  symbol: 19,
  integers: 32,
  doubles: 33,
  strings: 34,
  large: 64,
  attributes: 128,
}

/** The quickest way that we know to have Rserve return what a console would print, and survive an error. */
const SERVER = `
text <- compiler::cmpfun(function(code) {
  output <- rawConnection(raw(), "w")
  sink(output)
  on.exit({ sink(); close(output) })
  tryCatch(for (expression in parse(text = code, keep.source = FALSE)) {
    result <- withVisible(eval(expression, globalenv()))
    if (result$visible) print(result$value)
  }, error = function(error) cat(conditionMessage(error)))
  rawConnectionValue(output)
})
Rserve::run.Rserve(socket = "rserve.sock", port = 0)`

/** Returns a function that opens a connection, for which the server forks a fresh R. */
export async function startRserve(rig) {
  await rig.need('Rserve', 'Rscript', ['-e', 'library(Rserve)'])
  const path = join(rig.folder, 'rserve.sock')
  const server = rig.spawn('Rscript', ['-e', SERVER])
  rig.atEnd(() => server.kill('SIGKILL'))
  const open = async () => {
    const socket = connect(path)
    rig.atEnd(() => socket.destroy())
    await once(socket, 'data')
    return new Connection(socket)
  }
  while (!(await open().catch(() => undefined))) await setTimeout(10)
  return open
}

class Connection {
  #socket

  constructor(socket) {
    this.#socket = socket
  }

  async text(code) {
    const reply = await this.#ask(commands.eval, [string(`text(${JSON.stringify(code)})`)])
    const raw = unwrap(unwrap(reply))
    return raw.toString('utf8', 4, 4 + raw.readUInt32LE())
  }

  async getDoubles(name) {
    const bytes = unwrap(unwrap(await this.#ask(commands.eval, [string(name)])))
    return new Float64Array(bytes.buffer, bytes.byteOffset, bytes.length / 8)
  }

  setDoubles(name, values) {
    const bytes = Buffer.from(values.buffer)
    return this.#ask(commands.set, [
      string(name),
      head(types.object, bytes.length + 8),
      head(types.doubles, bytes.length),
      bytes,
    ])
  }

  /** Returns the columns. Strings are decoded, and a factor or a date stays as its numbers, as in arf. */
  async getTable(name) {
    return decode(unwrap(await this.#ask(commands.eval, [string(name)])), 0)[0]
  }

  /** Each column is `[values, attributes]`. */
  setTable(name, columns, attributes) {
    const parts = encode(
      types.list,
      columns.flatMap(([values, held]) => encodeVector(values, held)),
      attributes,
    )
    return this.#ask(commands.set, [string(name), head(types.object, lengthOf(parts)), ...parts])
  }

  close() {
    this.#socket.destroy()
  }

  #ask(command, parts) {
    const header = Buffer.alloc(16)
    header.writeUInt32LE(command)
    header.writeUInt32LE(
      parts.reduce((length, part) => length + part.length, 0),
      4,
    )
    this.#socket.write(Buffer.concat([header, parts[0]]))
    for (const part of parts.slice(1)) this.#socket.write(part)

    return new Promise((resolve, reject) => {
      let [reply, filled] = [undefined, 0]
      const take = (chunk) => {
        reply ??= Buffer.allocUnsafe(16 + chunk.readUInt32LE(4))
        if ((filled += chunk.copy(reply, filled)) < reply.length) return
        this.#socket.off('data', take)
        if (reply[0] === 1) resolve(reply.subarray(16))
        else reject(new Error(`Rserve failed with ${reply[3]}`))
      }
      this.#socket.on('data', take)
    })
  }
}

function head(type, length) {
  const bytes = Buffer.alloc(8)
  bytes[0] = type | types.large
  bytes.writeUIntLE(length, 1, 6)
  return bytes
}

function string(text) {
  const bytes = Buffer.alloc((Buffer.byteLength(text) + 4) & ~3)
  bytes.write(text)
  return Buffer.concat([head(types.string, bytes.length), bytes])
}

function unwrap(bytes) {
  return bytes.subarray(bytes[0] & types.large ? 8 : 4)
}

function lengthOf(parts) {
  return parts.reduce((length, part) => length + part.length, 0)
}

/** Returns an object's items, and where it ends. */
function decode(bytes, at) {
  const [kind, sizeBytes] = [bytes[at], bytes[at] & types.large ? 6 : 3]
  let start = at + (sizeBytes === 6 ? 8 : 4)
  const end = start + bytes.readUIntLE(at + 1, sizeBytes)
  if (kind & types.attributes) start = decode(bytes, start)[1]
  const copy = () => bytes.buffer.slice(bytes.byteOffset + start, bytes.byteOffset + end)
  const type = kind & 63
  if (type === types.integers) return [new Int32Array(copy()), end]
  if (type === types.doubles) return [new Float64Array(copy()), end]
  if (type === types.strings) return [bytes.toString('utf8', start, bytes.lastIndexOf(0, end - 1)).split('\0'), end]
  const items = []
  while (type === types.list && start < end) [items[items.length], start] = decode(bytes, start)
  return [items, end]
}

function encodeVector(values, attributes) {
  if (!Array.isArray(values))
    return encode(
      values instanceof Int32Array ? types.integers : types.doubles,
      [Buffer.from(values.buffer)],
      attributes,
    )
  const text = Buffer.from(`${values.join('\0')}\0`)
  return encode(types.strings, [text, Buffer.alloc(-text.length & 3, 1)], attributes)
}

function encode(type, body, attributes) {
  const tag = (name) => encode(types.symbol, [string(name).subarray(8)])
  const pairs = Object.entries(attributes ?? {}).flatMap(([name, values]) => [...encodeVector(values), ...tag(name)])
  const parts = attributes ? [...encode(types.tagged, pairs), ...body] : body
  return [head(type | (attributes ? types.attributes : 0), lengthOf(parts)), ...parts]
}
