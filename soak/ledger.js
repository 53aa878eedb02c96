import assert from 'node:assert/strict'

import { Sqlite } from '../__test__/helpers/sqlite.js'
import { bodyOf, post, sendRaw } from '../__test__/helpers/rpc.js'

/** Sends requests whose output bears their own number, and checks each reply and, at the end, the history. */
export class Ledger {
  unanswered = 0
  /** How many replies there were of each kind. */
  outcomes = {}
  #count = 0
  #answered = []

  request(work = 'NULL', params = {}) {
    const id = ++this.#count
    const code = `cat("<${id}>"); message("<${id}>"); ${work}; cat("<${id}>"); "<${id}>"`
    return { id, code, body: JSON.stringify({ jsonrpc: '2.0', id, method: 'evaluate', params: { code, ...params } }) }
  }

  /** With an `agent` the connection is kept alive, so a duplicate reply would be caught by the next request's check. */
  async ask(r, work, params, agent) {
    const request = this.request(work, params)
    this.unanswered++
    try {
      // Everything up to the close is parsed as one JSON value, so both a missing reply and a second one fail.
      const reply = agent
        ? JSON.parse(await post(r.socket, request.body, { agent }))
        : bodyOf(await sendRaw(r.socket, request.body))
      return this.check(request, reply)
    } finally {
      this.unanswered--
    }
  }

  check({ id, code }, reply) {
    const { result, error } = reply
    const shown = JSON.stringify(reply)
    assert.equal(reply.id, id)
    assert.ok(!result !== !error, shown)
    for (const [tag] of shown.matchAll(/<\d+>/g)) assert.equal(tag, `<${id}>`, `another request's output: ${shown}`)
    if (result?.error === null)
      assert.deepEqual([result.value, result.stdout.endsWith(`<${id}>`)], [`[1] "<${id}>"`, true])
    if (result || (error.data?.started && error.data.running === false)) this.#answered.push(code)

    const outcome = error?.code ?? 'result'
    this.outcomes[outcome] = (this.outcomes[outcome] ?? 0) + 1
    return reply
  }

  /** Returns the answered commands and forgets them, for a scenario whose history is not in the usual file. */
  takeAnswered() {
    return this.#answered.splice(0)
  }

  checkHistory(path) {
    if (this.#answered.length === 0) return
    const database = new Sqlite(path, { fileMustExist: true })
    const commands = database.prepare('select command_line from history').pluck().all()
    assert.equal(database.pragma('integrity_check', { simple: true }), 'ok')
    database.close()
    const recorded = new Set(commands)
    assert.deepEqual(
      this.#answered.filter((code) => !recorded.has(code)),
      [],
      'answered, and not in history',
    )
    const tagged = commands.filter((command) => command.startsWith('cat("<'))
    assert.equal(new Set(tagged).size, tagged.length, 'a command ran twice')
  }
}
