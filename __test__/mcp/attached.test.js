import { startHeadless } from '../helpers/headless.js'
import { startMcp } from '../helpers/mcp.js'
import { Scratch } from '../helpers/scratch.js'
import { openShared } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'

const ASKING = /any other key declines:$/

test('at a console the person sees and approves the code, and the model gets its plots', async (t) => {
  const { person } = await openShared(t, [])
  const { run, call } = await startMcp(t, ['--attach'], person.scratch)
  await person.enter('mine <- 1:3')
  const answerWith = async (key, code) => {
    const reply = run(code)
    await person.sees(ASKING)
    person.type(key)
    return reply
  }

  t.like(await answerWith('y', 'plot(mine); sum(mine)'), { output: '[1] 6\n', images: [{ mimeType: 'image/png' }] })
  await person.sees(/agent> plot\(mine\); sum\(mine\)\n\[1\] 6\n/)
  t.like(await answerWith('n', 'rm(mine)'), { isError: true, error: { code: 'INPUT_NOT_APPROVED' } })
  t.is((await answerWith('y', 'stop("bad")')).text, 'Error: bad\n[error]')
  t.like(await call('r_objects'), { objects: [{ name: 'mine' }] })
  const refused = await call('r_restart')
  t.true(refused.isError)
  t.regex(refused.text, /not restarted.*Only the person/)

  const looping = answerWith('y', 'cat("be", "gun\\n", sep = ""); repeat {}')
  await person.sees(/begun$/)
  await call('r_interrupt')
  t.like(await looping, { status: 'interrupted' })

  const controller = new AbortController()
  const cancelled = t.throwsAsync(run('rm(mine)', { signal: controller.signal }))
  await person.sees(ASKING)
  controller.abort()
  await Promise.all([cancelled, person.sees(/withdrawn/)])
})

test('--attach never guesses, and --pid and --socket choose', async (t) => {
  const scratch = new Scratch(t)
  const { run, call } = await startMcp(t, ['--attach'], scratch)
  await startHeadless(t, [], { scratch, cwd: scratch.path('home') })
  t.regex((await run('1')).text, /SESSION_NOT_FOUND/)
  const [first, second] = [await startHeadless(t, [], { scratch }), await startHeadless(t, [], { scratch })]
  t.regex((await run('1')).text, new RegExp(`SESSION_AMBIGUOUS.*${first.child.pid}.*${second.child.pid}`))
  t.is((await call('r_sessions')).sessions.length, 3)

  for (const [r, args] of [
    [first, ['--pid', `${first.child.pid}`]],
    [second, ['--socket', second.socket]],
  ]) {
    const mcp = await startMcp(t, args, scratch)
    await mcp.run('x <- 7')
    await mcp.client.close()
    t.is(await r.value('x'), '[1] 7')
  }

  await first.result('shutdown')
  await first.child.done
  t.is((await run('x')).text, '[1] 7')
  t.like(await run('quit()'), { status: 'exited' })
  await second.child.done
  t.regex((await run('1')).text, /SESSION_NOT_FOUND/)
})
