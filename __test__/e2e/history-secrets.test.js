import { readdirSync, readFileSync } from 'node:fs'

import { connect, startSession } from 'arf'

import { startUnrestricted } from '../helpers/headless.js'
import { Scratch } from '../helpers/scratch.js'
import { placedIn } from '../helpers/sessions.js'
import { keys, openConsole, openShared } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'

const commandsOf = async (r, params) => (await r.result('history', params)).entries.map(({ command }) => command)

function withHistory(t) {
  const scratch = new Scratch(t)
  const folder = (scratch.env.ARF_HISTORY_DIR = scratch.path('history'))
  /** Every byte of the database and of its side files. */
  const stored = () =>
    readdirSync(folder)
      .map((name) => readFileSync(`${folder}/${name}`, 'latin1'))
      .join('')
  return { scratch, folder, stored }
}

test('a secret reaches R and never the file, however it came to a headless session', async (t) => {
  const { scratch, stored } = withHistory(t)
  const r = await startUnrestricted(t, [], { scratch })
  await r.evaluate('Sys.setenv(API_KEY = "hunter1")')
  await r.evaluate('stop(list(password = "hunter2"))', { visible: true })
  await r.result('user_input', { code: 'f(password = "hunter3"))' })
  const client = await connect({ socket: r.socket })
  t.teardown(() => client.close())
  const answers = ['pwd <- "hunter4"', 'c']
  await client.eval('browser()', { onInput: () => answers.shift() })

  t.deepEqual(await commandsOf(r), [
    'browser()',
    'c',
    'pwd <- "REDACTED"',
    'f(password = "REDACTED"))',
    'stop(list(password = "REDACTED"))',
    'Sys.setenv(API_KEY = "REDACTED")',
  ])
  t.is(await r.text('Sys.getenv("API_KEY"), pwd'), 'hunter1 hunter4')
  t.true(stored().includes('REDACTED') && !stored().includes('hunter'))
})

test('a history in memory is masked too', async (t) => {
  const r = await startUnrestricted(t, ['--no-history'])
  await r.evaluate('password <- "hunter2"')
  t.deepEqual(await commandsOf(r), ['password <- "REDACTED"'])
})

test("the API's history is masked, and a long command keeps its place in it", async (t) => {
  const { scratch, folder, stored } = withHistory(t)
  const own = await startSession({ ...placedIn(scratch), historyDir: folder })
  const long = (secret) => `password <- "${secret}" # ${'x'.repeat(200_000)}`
  await Promise.all([own.eval(long('hunter1')), own.eval('secret <- "hunter2"')])
  await own.close()

  const r = await startUnrestricted(t, [], { scratch })
  await r.evaluate(long('hunter3'))
  t.deepEqual(await commandsOf(r, { all_sessions: true }), [long('REDACTED'), 'secret <- "REDACTED"', long('REDACTED')])
  t.false(stored().includes('hunter'))
})

test('a console recalls a secret until it ends, and a later one recalls the mask', async (t) => {
  const { scratch, stored } = withHistory(t)
  const { person, agent } = await openShared(t, undefined, { scratch })
  await person.enter(':ipc send-policy allow')
  await person.enter(':system export API_KEY=hunter1')
  await agent.evaluate('secret <- "hunter2"', { visible: true })
  await person.enter('password <- "hunter3"')
  person.type(keys.up)
  await person.sees(/hunter3"\nR [\d.]+> password <- "hunter3"$/)
  person.type(`${keys.ctrl('u')}:quit\r`)
  await person.exited
  t.false(stored().includes('hunter'))

  const later = await openConsole(t, [], { scratch })
  for (const line of [/:quit$/, /password <- "REDACTED"$/, /secret <- "REDACTED"$/, /API_KEY=REDACTED$/]) {
    later.type(keys.up)
    await later.sees(line)
  }
})
