import * as z from 'zod'

import { findProject, flagOf, readArguments } from '../../dist/agent/arguments.js'
import { signatureOf } from '../../dist/agent/signature.js'
import { loadAllCommands } from '../../dist/cli/command-table.js'
import { usualTools } from '../../dist/cli/commands/agent-tools.js'
import { describeCommand } from '../../dist/cli/descriptions.js'
import { test } from '../helpers/test.js'

const read = (shape, ...args) => readArguments(signatureOf({ input: z.object(shape) }), args)
const text = z.string()

test("a tool's schema decides its operands and flags", (t) => {
  const merge = { branch: text, names: z.array(text).optional(), dry_run: z.boolean().optional() }
  t.deepEqual(read(merge, 'b', 'x', '--no-dry-run', '1').input, { branch: 'b', names: ['x', '1'], dry_run: false })
  t.deepEqual(read(merge, '--names', 'x', '--names=y', '--', '--b').input, { branch: '--b', names: ['x', 'y'] })
  t.throws(() => read(merge), { message: /<branch> is missing/ })
  t.throws(() => read(merge, 'b', '--dry-run=no'), { message: /takes no value/ })

  const script = { name: text.optional(), path: text.optional(), sizes: z.record(text, z.int()).optional() }
  t.deepEqual(read(script).input, {})
  t.deepEqual(read(script, 'fit', '--sizes', '{"a":1}').input, { name: 'fit', sizes: { a: 1 } })
  t.throws(() => read(script, 'fit', 'a.R'), { message: /one argument too many/ })
  t.throws(() => read(script, '--path'), { message: /needs a value/ })
  t.throws(() => read(script, '--path=a', '--path=b'), { message: /given twice/ })
})

test('code comes from an argument, a file or stdin', (t) => {
  const evaluate = { code: text, wait_ms: z.int().optional() }
  t.like(read(evaluate, '', '--wait-ms', '5'), { input: { code: '', wait_ms: 5 }, codeFile: undefined })
  t.like(read(evaluate, '-x + 1'), { input: { code: '-x + 1' } })
  t.deepEqual([read(evaluate).codeFile, read(evaluate, '-').codeFile], ['-', '-'])
  t.throws(() => read(evaluate, '1', '--file', 'a.R'), { message: /not both/ })
  t.deepEqual([findProject(['--project=a', '1']), findProject(['--', '--project=a'])], ['a', undefined])
})

test("no tool has the name of a fixed command, and no field hides a session's flag", async (t) => {
  const commands = await loadAllCommands()
  const taken = ['--file', ...(await describeCommand(commands, 'agent start')).flags.flatMap(({ names }) => names)]
  for (const tool of usualTools()) {
    t.is((await describeCommand(commands, tool.name.replace('r_', 'agent '))).summary, tool.title)
    for (const field of signatureOf(tool)) t.false(taken.includes(flagOf(field)), flagOf(field))
  }
})
