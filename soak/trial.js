import assert from 'node:assert/strict'
import { existsSync, readdirSync, readFileSync, readlinkSync, rmSync } from 'node:fs'
import { setTimeout } from 'node:timers/promises'

import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus'
import { uniformInt } from 'pure-rand/distribution/uniformInt'

import { startUnrestricted } from '../__test__/helpers/headless.js'
import { Scratch } from '../__test__/helpers/scratch.js'
import { waitFor } from '../__test__/helpers/wait.js'
import { Ledger } from './ledger.js'

const MINUTE = 60_000

/** One scenario's folders, its seeded random numbers and its record of requests. */
export class Trial {
  ledger = new Ledger()
  #generator
  #removeScratch

  constructor(seed, isShort) {
    this.isShort = isShort
    this.#generator = xoroshiro128plus(seed)
    this.scratch = new Scratch({ teardown: (remove) => (this.#removeScratch = remove) })
  }

  /** From 0 up to, but not including, `count`. */
  random(count) {
    return uniformInt(this.#generator, 0, count - 1)
  }

  pick(choices) {
    return choices[this.random(choices.length)]
  }

  start(args = [], options = {}) {
    return startUnrestricted(undefined, args, { scratch: this.scratch, ...options })
  }

  /** Runs the scenario and the closing checks. The time limit catches a request that never gets its reply. */
  async bound(scenario) {
    const limit = setTimeout((this.isShort ? 2 : 15) * MINUTE).then(() => {
      throw new Error(`Out of time, with ${this.ledger.unanswered} requests unanswered`)
    })
    const summary = await Promise.race([scenario(this), limit])
    await this.checkNothingIsLeft()
    this.ledger.checkHistory(this.scratch.path('home/.local/share/arf/history/r.db'))
    return summary
  }

  /** Shows that the session still works, and stops it. */
  async finish(r) {
    assert.ok((await this.ledger.ask(r)).result)
    await r.result('shutdown')
    assert.equal((await r.child.done).code, 0)
  }

  /**
   * Every live process that works in the scratch folder, wherever it has moved in the tree. The environment would not
   * tell, since a guard has none.
   */
  processes() {
    const isOurs = (pid) => {
      try {
        return `${readlinkSync(`/proc/${pid}/cwd`)}/`.startsWith(`${this.scratch.folder}/`)
      } catch {
        return false
      }
    }
    return readdirSync('/proc').map(Number).filter(Boolean).filter(isOurs)
  }

  /** `spareFolders` is for when every process that could remove a temp folder may have been killed. */
  async checkNothingIsLeft({ spareFolders = false } = {}) {
    await waitFor(
      () => this.processes().length === 0,
      () => `the end of ${this.processes().map((pid) => readFileSync(`/proc/${pid}/cmdline`, 'latin1'))}`,
    )
    assert.deepEqual((await this.scratch.arf(['ipc', 'list'], { cwd: this.scratch.folder })).json, { sessions: [] })
    for (const name of spareFolders ? readdirSync(this.scratch.path('tmp')) : [])
      rmSync(this.scratch.path('tmp', name), { recursive: true })
    const folders = ['tmp', 'sessions', 'run/arf'].map((name) => this.scratch.path(name)).filter(existsSync)
    assert.deepEqual(
      folders.flatMap((folder) => readdirSync(folder)),
      [],
    )
  }

  async dispose() {
    for (const pid of this.processes()) this.signal(pid, 'SIGKILL')
    await this.#removeScratch()
  }

  signal(pid, signal) {
    try {
      process.kill(pid, signal)
    } catch (error) {
      if (error.code !== 'ESRCH') throw error
    }
  }
}
