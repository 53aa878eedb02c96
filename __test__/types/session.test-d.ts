import {
  type AcquireOptions,
  type Checkpoint,
  connect,
  createPool,
  type EvalResult,
  listSessions,
  type LookOptions,
  type ObjectSummary,
  type Pool,
  type RedoResult,
  type RestoredFiles,
  type RollbackResult,
  type RValue,
  type Session,
  type SessionEntry,
  startSession,
  type Survival,
  type Unboxed,
  type UndoResult,
  type Usage,
} from 'arf'

import { type, typeOf } from './exact.js'

typeOf(startSession()).is<Promise<Session>>()
typeOf(connect()).is<Promise<Session>>()
typeOf(listSessions()).is<Promise<SessionEntry[]>>()

await using r = await startSession()

type<keyof Session>().is<
  | 'pid'
  | 'resumed'
  | 'lost'
  | 'sandbox'
  | 'checkpoint'
  | 'rollback'
  | 'undo'
  | 'redo'
  | 'script'
  | 'fork'
  | 'branch'
  | 'merge'
  | 'save'
  | 'eval'
  | 'get'
  | 'value'
  | 'set'
  | 'call'
  | 'objects'
  | 'inspect'
  | 'help'
  | 'complete'
  | 'transcript'
  | 'usage'
  | 'interrupt'
  | 'restart'
  | 'close'
  | typeof Symbol.asyncDispose
>()
type<Pick<Session, 'pid'>>().is<{ readonly pid: number | undefined }>()
typeOf(r.interrupt()).is<Promise<boolean>>()
typeOf(r.restart()).is<Promise<void>>()
typeOf(r.close()).is<Promise<void>>()

typeOf(r.eval('1')).is<Promise<EvalResult>>()
typeOf((await r.eval('1', { changes: true, timeout: 1 })).changes).is<NonNullable<EvalResult['changes']>>()
typeOf(r.eval('1', { changes: Math.random() < 0.5 })).is<Promise<EvalResult>>()
// @ts-expect-error Code is a string.
void r.eval(1)

typeOf(r.get('x')).is<Promise<RValue>>()
typeOf(r.get('x', { unbox: false })).is<Promise<RValue>>()
typeOf(r.get('x', { unbox: true })).is<Promise<Unboxed>>()

typeOf(r.set('x', 1)).is<Promise<void>>()
// @ts-expect-error A value is required.
void r.set('x')

typeOf(r.call('Sys.time')).is<Promise<RValue>>()
typeOf(r.call('mean', [[1, null]], { named: { 'na.rm': true } })).is<Promise<RValue>>()
typeOf(r.call('rnorm', { n: 1, sd: undefined }, { unbox: true })).is<Promise<Unboxed>>()
// @ts-expect-error Arguments come in an array or an object.
void r.call('sqrt', 4)

// The type of this method is derived from the list of operations.
typeOf(r.objects()).is<Promise<ObjectSummary[]>>()
type<Parameters<Session['objects']>>().is<[options?: LookOptions]>()
void r.objects({ timeout: 100 })
// @ts-expect-error The operation has no parameters.
void r.objects('x')
// @ts-expect-error Only `eval` can be made visible.
void r.objects({ visible: true })

const checkpoint = await r.checkpoint()
typeOf(checkpoint).is<Checkpoint>()
typeOf(checkpoint.kind).is<'fork' | 'image'>()
typeOf(r.rollback(checkpoint, { files: true })).is<Promise<RollbackResult>>()
typeOf(r.save('work.arf')).is<Promise<Survival>>()
typeOf(r.undo({ steps: 2, files: true })).is<Promise<UndoResult>>()
typeOf(r.redo()).is<Promise<RedoResult>>()
typeOf((await r.undo()).files).is<RestoredFiles | null | undefined>()
typeOf(r.fork({ keepSeed: true })).is<Promise<Session>>()

await using pool = createPool({ size: 2, args: ['--vanilla'] })

typeOf(pool).is<Pool>()
type<keyof Pool>().is<'ready' | 'acquire' | 'close' | typeof Symbol.asyncDispose>()
typeOf(pool.ready()).is<Promise<void>>()
typeOf(pool.acquire()).is<Promise<Session>>()
typeOf(pool.acquire({ cwd: 'ann' } satisfies AcquireOptions)).is<Promise<Session>>()
typeOf(r.usage()).is<Promise<Usage>>()
type<Usage>().is<{ memoryBytes: number; cpuMs: number; writtenBytes: number }>()
typeOf(pool.close()).is<Promise<void>>()
