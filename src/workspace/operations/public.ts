// The operations that clients can ask for. The socket's methods and the API's are made from this list.
export { call } from './call.js'
export { evaluate } from './evaluate.js'
export { get } from './get.js'
export { objects } from './objects.js'
export { set } from './set.js'
