import { startOwn } from './sessions.js'
import { test } from './test.js'

/**
 * Declares a test that uses a package, and then checks it in a fork, after a rollback, and in a copy of that copy.
 * `setUp` is R code, and `options` are the session's.
 */
export function inCopies(title, setUp, check, options) {
  test(title, async (t) => {
    const { r, scratch } = await startOwn(t, options)
    await r.eval(setUp)
    const checkpoint = await r.checkpoint()
    t.is(checkpoint.kind, 'fork')
    const fork = await r.fork()
    t.teardown(() => fork.close())
    await Promise.all([check(t, fork, scratch), check(t, r, scratch)])
    t.deepEqual(await r.rollback(checkpoint), { lost: [] })
    const again = await r.checkpoint()
    await check(t, r, scratch)
    await r.rollback(again)
    await check(t, r, scratch)
    // An exit that hangs would be ended by a signal.
    for (const session of [fork, r]) t.like(await t.throwsAsync(session.eval('quit()')), { data: { status: 0 } })
  })
}
