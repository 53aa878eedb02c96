export type { ErrorObject, Failure, Id, Message, Notification, Params, Parsed, Request, Success } from './envelope.js'
export { failure, notification, parseMessage, request, standardCodes, success, validateMessage } from './envelope.js'
export { encodeFrame, FrameDecoder, FrameTooLargeError } from './frames.js'
export { parseJson, stringifyJson } from './json.js'
