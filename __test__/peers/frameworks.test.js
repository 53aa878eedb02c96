// Each example runs unchanged, on the real framework and its real OpenAI provider. Only the model is a mock.
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'

import { mockModel } from '../helpers/model.js'
import { root, Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

const examples = join(root, 'examples/agents')
const installed = join(root, '__test__/peers/node_modules')

/** A user's project, which has the examples, the frameworks and arf. */
function makeProject(t) {
  const scratch = new Scratch(t)
  cpSync(examples, scratch.cwd, { recursive: true })
  scratch.write('work/package.json', '{ "type": "module" }')
  mkdirSync(scratch.path('work/node_modules'))
  for (const name of readdirSync(installed))
    symlinkSync(join(installed, name), scratch.path(`work/node_modules/${name}`))
  symlinkSync(root, scratch.path('work/node_modules/arf'))
  return scratch
}

const callTool = (name, input) => (request) => {
  const id = `call_${request.input.length}`
  return { type: 'function_call', id: `fc_${id}`, call_id: id, name, arguments: JSON.stringify(input) }
}

for (const file of readdirSync(examples)) {
  test(`${file} gives its model text, errors, plots and undo`, async (t) => {
    const { url, requests } = await mockModel(t, [
      callTool('r_eval', { code: 'plot(sales); sum(sales$total)' }),
      callTool('r_eval', { code: 'rm(sales); for (i in 1:20000) message("row ", i); stop("oh no")' }),
      callTool('r_undo', {}),
      callTool('r_objects', {}),
    ])
    const env = { OPENAI_BASE_URL: url, OPENAI_API_KEY: 'none', OPENAI_AGENTS_DISABLE_TRACING: '1' }
    const result = await makeProject(t).run(process.env.ARF_TEST_PEERS, [file], { env })
    t.like(result, { code: 0, stdout: 'Done.\n', stderr: '' })

    const { tools, input, instructions } = requests.at(-1)
    t.regex(JSON.stringify(instructions ?? input[0]), /These tools drive one live R/)
    t.like(tools[0], { name: 'r_eval', parameters: { required: ['code'] } })
    // Strict mode would have the service refuse a schema that has optional fields.
    t.not(tools[0].strict, true)
    t.regex(tools[0].description, /persistent.*sandboxed/)
    const [plotted, failed, undone, listed] = input.flatMap((item) =>
      item.type === 'function_call_output' ? [item.output] : [],
    )
    const textOf = (output) => (typeof output === 'string' ? output : output[0].text)
    t.is(textOf(plotted), '[1] 415')
    t.is(plotted[1].type, 'input_image')
    t.regex(plotted[1].image_url, /^data:image\/png;base64,iVBOR/)
    t.regex(textOf(failed), /characters left out.*oh no/s)
    t.true(textOf(failed).length < 13_000)
    t.regex(textOf(undone), /^Undone/)
    t.regex(textOf(listed), /^sales: data.frame 3 x 2/)
  })

  test(`the guide shows the lines of ${file} that join it to the tools, and they are at most ten`, (t) => {
    const [, , joining] = readFileSync(join(examples, file), 'utf8').split('\n\n')
    t.true(joining.split('\n').length <= 10)
    t.true(readFileSync(join(root, 'docs/agents.md'), 'utf8').includes(joining))
  })
}

test('the examples pass a strict type check', async (t) => {
  const compilerOptions = { strict: true, noEmit: true, skipLibCheck: true, module: 'nodenext', target: 'esnext' }
  const scratch = makeProject(t)
  const typeRoots = [join(root, 'node_modules/@types')]
  scratch.write(
    'work/tsconfig.json',
    JSON.stringify({ compilerOptions: { ...compilerOptions, typeRoots, types: ['node'] } }),
  )
  t.like(await scratch.run(process.execPath, [join(root, 'node_modules/typescript/bin/tsc')]), { stdout: '', code: 0 })
})
