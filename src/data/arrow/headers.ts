// flechette believes each count in a header, and decodes every dictionary as it opens a table. A damaged count would have it
// run out of memory, so the headers are checked first. They are described in the .fbs files of format/ in Arrow's source.
import { footerOf, isFile, messageOffsets } from './file-order.js'
import { childOf, fieldOf, follow, vectorOf } from './flatbuffers.js'

const FOOTER = { schema: 1, metadata: 4 }
const MESSAGE = { type: 1, header: 2, bodyLength: 3, metadata: 4 }
const SCHEMA = { type: 1, fields: 1, metadata: 2 }
const FIELD = { typeId: 2, type: 3, children: 5, metadata: 6 }
const UNION = { typeId: 14, ids: 1 }
const DICTIONARY_BATCH = { type: 2, data: 1 }
const RECORD_BATCH = { type: 3, nodes: 1, buffers: 2, variadicCounts: 4 }
const POINTER_BYTES = 4

interface Message {
  start: number
  end: number
  /** How many items it claims to hold, if it is a dictionary. */
  items?: number
}

/** Throws if a header lists more than the bytes could hold. Returns the dictionaries. */
export function checkHeaders(bytes: Buffer): Message[] {
  const messages = isFile(bytes) ? readFile(bytes) : [...readStream(bytes)]
  return messages.filter(({ items }) => items !== undefined)
}

function readFile(file: Buffer): Message[] {
  const footer = footerOf(file)
  vectorOf(file, footer, FOOTER.metadata, POINTER_BYTES)
  checkSchema(file, childOf(file, footer, FOOTER.schema))
  return messageOffsets(file).flatMap((start) => readMessage(file, start) ?? [])
}

function* readStream(bytes: Buffer): Generator<Message> {
  for (let message = readMessage(bytes, 0); message; message = readMessage(bytes, message.end)) yield message
}

/** Returns undefined at the end of a stream. */
function readMessage(bytes: Buffer, start: number): Message | undefined {
  if (start === bytes.length) return undefined
  // Since Arrow 0.15, the header's length follows a marker.
  const headStart = start + (bytes.readInt32LE(start) === -1 ? 8 : 4)
  const headEnd = headStart + bytes.readUInt32LE(headStart - 4)
  if (headEnd === headStart) return undefined
  if (headEnd > bytes.length) throw new Error('a header runs past the end')
  const head = bytes.subarray(headStart, headEnd)
  const count = (at: number | undefined) => (at === undefined ? 0 : Number(head.readBigUInt64LE(at)))

  const message = follow(head, 0)
  const end = headEnd + count(fieldOf(head, message, MESSAGE.bodyLength))
  if (end > bytes.length) throw new Error('a batch runs past the end')
  vectorOf(head, message, MESSAGE.metadata, POINTER_BYTES)
  const type = head[fieldOf(head, message, MESSAGE.type) ?? -1]
  const header = childOf(head, message, MESSAGE.header)
  if (type === SCHEMA.type) checkSchema(head, header)
  if (type === RECORD_BATCH.type) nodesOf(head, header)
  if (type !== DICTIONARY_BATCH.type) return { start, end }
  const nodes = nodesOf(head, childOf(head, header, DICTIONARY_BATCH.data))
  return { start, end, items: nodes.reduce((sum, node) => sum + count(node), 0) }
}

/** Each node starts with the number of items in a column or in one of its children. */
function nodesOf(head: Buffer, batch: number): number[] {
  const counts = vectorOf(head, batch, RECORD_BATCH.variadicCounts, 8).map((at) => head.readBigUInt64LE(at))
  if (counts.reduce((sum, count) => sum + count, 0n) > vectorOf(head, batch, RECORD_BATCH.buffers, 16).length)
    throw new Error('a batch counts more buffers than it has')
  return vectorOf(head, batch, RECORD_BATCH.nodes, 16)
}

function checkSchema(head: Buffer, schema: number): void {
  vectorOf(head, schema, SCHEMA.metadata, POINTER_BYTES)
  const pointers = vectorOf(head, schema, SCHEMA.fields, POINTER_BYTES)
  for (const pointer of pointers) {
    // Fields that share their children could describe a vast tree in a few bytes.
    if (pointers.length * POINTER_BYTES > head.length) throw new Error('the schema has more fields than fit in it')
    const field = follow(head, pointer)
    vectorOf(head, field, FIELD.metadata, POINTER_BYTES)
    if (head[fieldOf(head, field, FIELD.typeId) ?? -1] === UNION.typeId)
      vectorOf(head, childOf(head, field, FIELD.type), UNION.ids, 4)
    for (const child of vectorOf(head, field, FIELD.children, POINTER_BYTES)) pointers.push(child)
  }
}
