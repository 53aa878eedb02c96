export { listSessions } from './discovery/session-files.js'
export { ArfError, type ErrorCode, type WorkspaceStatus } from './protocol/errors.js'
export type { SessionEntry, Usage } from './protocol/results.js'
export { connect, type ConnectOptions } from './api/connect.js'
export { type AcquireOptions, createPool, type Pool, type PoolOptions } from './api/pool.js'
export { RError } from './api/r-error.js'
export {
  type CallOptions,
  type Formula,
  formula,
  type GetOptions,
  type Ref,
  ref,
  type SetOptions,
  type ValueOptions,
} from './api/moving-data.js'
export type { Schema } from './api/schema.js'
export type { Session } from './api/session.js'
export type { ArrowOptions } from './data/arrow/read.js'
export type { Plain } from './data/values/plain.js'
export type { ColumnType } from './data/values/column.js'
export { type StartOptions, startSession } from './api/start.js'
export type * from './api/types.js'
export type { Cell, RInput, RItems, RType, RValue, Typed, Unboxed } from './data/values/values.js'
export { RVector, typed } from './data/values/values.js'
export { DataFrame, Dates, DateTimes, Factor, Matrix } from './data/values/vector-classes.js'
export type { SandboxOptions, SandboxRequest } from './sandbox/options.js'
