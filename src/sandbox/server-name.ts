import { logIgnored } from '../debug.js'

const HANDSHAKE = 22
const CLIENT_HELLO = 1
const SERVER_NAME = 0
const RECORD_HEADER_BYTES = 5

/**
 * Returns the host that the start of a TLS connection asks for, `''` if it names none or is not TLS, and undefined if more
 * bytes are needed. RFC 8446 has the layout, in sections 4.1.2 and 5.1.
 */
export function readServerName(bytes: Buffer): string | undefined {
  if (bytes.length > 0 && bytes[0] !== HANDSHAKE) return ''
  if (bytes.length < RECORD_HEADER_BYTES) return undefined
  const end = RECORD_HEADER_BYTES + bytes.readUInt16BE(3)
  if (bytes.length < end) return undefined
  const hello = bytes.subarray(RECORD_HEADER_BYTES, end)
  try {
    if (hello[0] !== CLIENT_HELLO) return ''
    // After the message's header, the version and the random number come the session, the ciphers and the compressions.
    let at = 4 + 2 + 32
    for (const lengthBytes of [1, 2, 1]) at += lengthBytes + hello.readUIntBE(at, lengthBytes)
    for (at += 2; hello.readUInt16BE(at) !== SERVER_NAME;) at += 4 + hello.readUInt16BE(at + 2)
    return hello.toString('latin1', at + 9, at + 9 + hello.readUInt16BE(at + 7)).toLowerCase()
  } catch (error) {
    logIgnored('reading the server name of a TLS hello', error)
    return ''
  }
}
