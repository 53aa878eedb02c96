// A stand-in for `Worker` that moves only when a test tells it to, so that a test can put events in any order.
// Its workspace is the list of the code that it has begun. Code is `ID BEHAVIOUR`.
import assert from 'node:assert/strict'

import { namedList, vectorOf } from '../../dist/data/r-object.js'
import { deferred } from '../../dist/deferred.js'

const ERROR_REPORT = namedList([['error', namedList([['message', vectorOf('character', ['failed'])]])]])
const folder = { keep: () => async () => {} }

/** With `isUndoable`, each piece of code must have a checkpoint of the workspace that it finds. */
export function scriptWorkers(isUndoable) {
  /** `runs` has each piece of code that was begun, with the workspace that it found. */
  const world = { workers: [], sleepers: new Set(), runs: [] }

  world.workerClass = class {
    folder = folder
    family = {}
    isInCallback = false
    callbackCount = 0
    #ready = deferred()
    #exited = deferred()
    #job
    #killing

    constructor(origin, _, onFree) {
      assert(origin.launch || origin.sleeper.isAlive, 'a dead checkpoint was woken')
      this.launch = origin.launch ?? origin.sleeper.launch
      this.workspace = [...(origin.sleeper?.workspace ?? [])]
      this.callbackChanges = origin.sleeper?.callbackChanges ?? 0
      this.onFree = onFree
      this.ready = this.#ready.promise
      this.exited = this.#exited.promise
      this.ready.catch(() => {})
      world.workers.push(this)
    }

    get isBusy() {
      return this.#job !== undefined
    }

    get isHeldUp() {
      return this.#job?.hasBegun === false
    }

    run({ operation, text }, _, listener) {
      if (this.exit) return listener.onEnd({ outcome: 'exited', exit: this.exit })
      assert(!this.#job, 'a busy worker was sent a request')
      if (operation === 'evaluate' && isUndoable) assert(this.#hasCheckpoint, 'a step could not be undone')
      this.#job = { operation, text, listener, hasBegun: false }
    }

    withdraw() {
      const job = this.#job
      if (!job || job.hasBegun) return
      job.isWithdrawn = true
      queueMicrotask(() => job === this.#job && this.#tell({ outcome: 'withdrawn' }))
    }

    interrupt() {
      if (!this.#job || this.#job.operation === 'quit') return
      this.#job.isInterrupted = true
      this.isInCallback = false
      this.withdraw()
    }

    interruptCallback() {
      this.isInCallback = false
    }

    detach() {
      this.#tell({ outcome: 'detached' })
    }

    kill(cause) {
      this.#killing ??= { cause }
    }

    catchUp() {}

    prefault() {
      assert(!this.#job && this.#hasCheckpoint, 'pages were copied for no checkpoint')
    }

    /** It holds up whatever R is sent next. If R has been sent nothing, it changes the workspace too. */
    beginCallback() {
      this.isInCallback = true
      if (this.#job) return
      this.callbackCount++
      this.callbackChanges++
    }

    get #hasCheckpoint() {
      const describe = ({ workspace, callbackChanges }) => `${workspace} ${callbackChanges}`
      return [...world.sleepers].some((sleeper) => describe(sleeper) === describe(this))
    }
    keepProcessAlive() {}

    /** Does the next thing that R would. Code that is `slow` or `stubborn` ends by itself only with `isPatient`. */
    step(isPatient) {
      const job = this.#job
      if (this.exit) return
      if (this.#killing) return this.die()
      if (!this.#ready.isSettled) return this.#ready.resolve({ version: '4', home: '' })
      if (isPatient) this.isInCallback = false
      if (!job || (this.isInCallback && !job.hasBegun)) return
      if (job.operation === 'quit') return this.die(false)
      if (job.isWithdrawn) return this.#end('interrupted')
      if (!job.hasBegun) return this.#begin(job)
      if (job.operation === 'checkpoint') return this.#end('success', { fork: { sleeper: this.#fork() } })
      const behaviour = job.text.split(' ')[1]
      if (job.isInterrupted && behaviour !== 'stubborn') return this.#end('interrupted')
      if (behaviour === 'crash' || behaviour === 'quit') return this.die(behaviour === 'crash')
      if (behaviour === 'error') return this.#end('error', { report: ERROR_REPORT })
      if (isPatient || (behaviour !== 'slow' && behaviour !== 'stubborn')) this.#end('success')
    }

    die(isCrash = true) {
      if (this.exit) return
      const status = isCrash ? { code: null, signal: 'SIGKILL' } : { code: 0, signal: null }
      this.exit = { status, cause: this.#killing?.cause ?? 'R died', isCrash, wasKilled: this.#killing !== undefined }
      this.#ready.reject(Object.assign(new Error('R failed to start'), { code: 'STARTUP_FAILED' }))
      this.#end('exited', { exit: this.exit })
      this.#exited.resolve(this.exit)
    }

    #begin(job) {
      job.hasBegun = true
      job.listener?.onBegun?.()
      if (job.operation !== 'evaluate') return
      world.runs.push({ code: job.text, found: [...this.workspace] })
      this.workspace.push(job.text)
    }

    #fork() {
      const sleeper = {
        launch: this.launch,
        workspace: [...this.workspace],
        callbackChanges: this.callbackChanges,
        isAlive: true,
      }
      sleeper.release = async () => void (world.sleepers.delete(sleeper), (sleeper.isAlive = false))
      world.sleepers.add(sleeper)
      return sleeper
    }

    #tell(ending) {
      const { listener } = this.#job ?? {}
      if (!listener) return void ending.fork?.sleeper.release()
      this.#job.listener = undefined
      listener.onEnd(ending)
    }

    #end(outcome, rest) {
      this.#tell(outcome === 'exited' ? { outcome, ...rest } : { outcome, cwd: null, report: null, ...rest })
      this.#job = undefined
      queueMicrotask(this.onFree)
    }
  }
  return world
}
