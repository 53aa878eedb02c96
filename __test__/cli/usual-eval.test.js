import { Cli } from 'clipanion'
import fc from 'fast-check'

import { EvalCommand } from '../../dist/cli/commands/ipc-code.js'
import { readUsualEval } from '../../dist/cli/usual-eval.js'
import { test } from '../helpers/test.js'

const cli = Cli.from(EvalCommand)
const flags = cli.definitions()[0].options.map(({ definition }) => definition.split(' ')[0])
const values = ['1', '0', '42', '007', '99999999999', '1.5', '-1', '', '--', '-h', 'x <- 1', '--pid=3', '--no-visible']
const given = (options) => Object.entries(options).filter(([, value]) => value && typeof value !== 'object')

test('what is read without clipanion is what clipanion reads', (t) => {
  let read = 0
  const property = fc.property(fc.array(fc.constantFrom(...flags, ...values), { maxLength: 5 }), (words) => {
    const args = ['ipc', 'eval', ...words]
    const quick = readUsualEval(args)
    if (!quick) return
    read++
    const { pid, timeout, ...others } = cli.process(args)
    t.deepEqual(given(quick).sort(), given({ ...others, pid, timeout }).sort())
    t.false(quick.pid !== undefined && quick.socket !== undefined)
  })
  fc.assert(property, { seed: 1, numRuns: 3000 })
  t.true(read > 300)
})

test('every flag of eval can be read without clipanion', (t) => {
  for (const flag of flags) t.truthy(readUsualEval(['ipc', 'eval', flag, '1']), flag)
})
