// What each entry point exports, and that nothing else can be reached.
import type * as arf from 'arf'
import type * as jsonrpc from 'arf/jsonrpc'
import type * as subprocess from 'arf/subprocess'
import type * as tools from 'arf/tools'

import { type } from './exact.js'

// `Session`, `Pool` and `Child` are missing from these lists because they are exported only as types.
type<keyof typeof arf>().is<
  | 'startSession'
  | 'connect'
  | 'createPool'
  | 'listSessions'
  | 'ArfError'
  | 'RError'
  | 'typed'
  | 'ref'
  | 'formula'
  | 'RVector'
  | 'DataFrame'
  | 'Dates'
  | 'DateTimes'
  | 'Factor'
  | 'Matrix'
>()
type<keyof typeof tools>().is<'createTools'>()
type<keyof typeof subprocess>().is<'capture' | 'open' | 'SubprocessError'>()
type<keyof typeof jsonrpc>().is<
  | 'request'
  | 'notification'
  | 'success'
  | 'failure'
  | 'parseMessage'
  | 'validateMessage'
  | 'standardCodes'
  | 'encodeFrame'
  | 'FrameDecoder'
  | 'FrameTooLargeError'
  | 'parseJson'
  | 'stringifyJson'
>()

// @ts-expect-error The workspace is internal.
export type { Workspace } from 'arf'
// @ts-expect-error So is the worker.
export type { Worker } from 'arf'
// @ts-expect-error So are requests.
export type { Request } from 'arf'
// @ts-expect-error So are operations.
export type { Operation } from 'arf'
// @ts-expect-error So is R's own form of an object.
export type { RObject } from 'arf'
// @ts-expect-error So is the process under a `Child`.
export type { GuardedProcess } from 'arf/subprocess'
// @ts-expect-error `exports` hides the package's files.
export type { Workspace as ByPath } from 'arf/dist/workspace/workspace.js'
