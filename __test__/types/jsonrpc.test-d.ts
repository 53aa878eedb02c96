import {
  encodeFrame,
  type Failure,
  failure,
  FrameDecoder,
  type FrameTooLargeError,
  type Id,
  type Message,
  type Notification,
  notification,
  type Parsed,
  parseJson,
  parseMessage,
  type Request,
  request,
  standardCodes,
  stringifyJson,
  type Success,
  success,
  validateMessage,
} from 'arf/jsonrpc'

import { type, typeOf } from './exact.js'

type<Id>().is<string | number | bigint>()
type<Message>().is<Request | Notification | Success | Failure>()
type<typeof standardCodes.PARSE_ERROR>().is<-32700>()

typeOf(request(1n, 'ping', { a: 1 })).is<Request>()
typeOf(notification('ping', [1])).is<Notification>()
typeOf(success('a', null)).is<Success>()
typeOf(failure(null, standardCodes.PARSE_ERROR, 'why')).is<Failure>()
// @ts-expect-error Only a failure may have a null id.
request(null, 'ping')
// @ts-expect-error Parameters are an object or an array.
notification('ping', 1)

const parsed = parseMessage(new Uint8Array())
if (parsed.type === 'request') typeOf(parsed.message).is<Request>()
if (parsed.type === 'success') typeOf(parsed.message.result).is<unknown>()
if (parsed.type === 'invalid') typeOf(parsed.reply).is<Failure>()
// @ts-expect-error An invalid input has no message, so `type` has to be checked first.
void parsed.message
typeOf(validateMessage(1)).is<Parsed>()

typeOf(parseJson('1')).is<unknown>()
typeOf(stringifyJson(1n, 2)).is<string>()

typeOf(encodeFrame(notification('ping'))).is<string>()
// @ts-expect-error A frame holds a whole message.
encodeFrame({ method: 'ping' })

const decoder = new FrameDecoder({ maxFrameBytes: 100 })
for (const frame of decoder.push(new Uint8Array())) typeOf(frame).is<Buffer>()
typeOf(decoder.next()).is<Buffer | undefined>()
typeOf(decoder.end()).is<Buffer | undefined>()
type<FrameTooLargeError['code']>().is<'frame_too_large'>()
