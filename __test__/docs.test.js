import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs'
import { dirname, join } from 'node:path'

import test from 'ava'

import { startUnrestricted } from './helpers/headless.js'
import { startMcp } from './helpers/mcp.js'
import { root, Scratch } from './helpers/scratch.js'

const pages = ['README.md', 'CONTRIBUTING.md', ...readdirSync(join(root, 'docs')).map((name) => `docs/${name}`)]
const read = (page) => readFileSync(join(root, page), 'utf8')
const blocks = (page, language) =>
  [...read(page).matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\`$`, 'gms'))].map(([, code]) => code)

for (const page of pages) {
  for (const [index, code] of blocks(page, 'js').entries()) {
    test(`JavaScript example ${index + 1} of ${page} runs`, async (t) => {
      const scratch = new Scratch(t)
      mkdirSync(scratch.path('work/node_modules'))
      symlinkSync(root, scratch.path('work/node_modules/arf'))
      t.like(await scratch.run(process.execPath, [scratch.write('work/example.mjs', code)]), { code: 0, stderr: '' })
    })
  }
}

for (const [page, needsSession, expected] of [
  ['docs/headless.md', false, /^\[1\] 55$/m],
  ['docs/choosing-r.md', false, /"source": "PATH"/],
  ['docs/protocol.md', true, /"value":"\[1\] 2"/],
  ['docs/history.md', true, /"entries":\[\]/],
]) {
  test(`the commands of ${page} run`, async (t) => {
    const scratch = needsSession ? (await startUnrestricted(t)).scratch : new Scratch(t)
    const { code, stdout } = await scratch.shell(blocks(page, 'sh').join(''))
    t.is(code, 0)
    t.regex(stdout, expected)
  })
}

for (const page of ['docs/config.md', 'docs/choosing-r.md']) {
  test(`the config in ${page} is valid`, async (t) => {
    const scratch = new Scratch(t)
    const path = scratch.write('arf.toml', blocks(page, 'toml').join(''))
    t.like(await scratch.arf(['config', 'check', '--config', path]), { code: 0, stderr: '' })
  })
}

test('the exchange in docs/mcp.md is what a model gets', async (t) => {
  const { call } = await startMcp(t)
  const turns = [...blocks('docs/mcp.md', 'mcp')[0].matchAll(/^> (r_\w+) ?(.*(?:\n> .*)*)\n((?:[^>].*\n)+)/gm)]
  t.is(turns.length, 5)
  for (const [, tool, given, reply] of turns) {
    const { text, images } = await call(tool, { code: given.replaceAll('\n> ', '\n'), name: given })
    t.is(`${text}\n${'(an image)\n'.repeat(images.length)}`, reply)
  }
})

test('every link leads to a file, and to a heading that it has', (t) => {
  const anchorsOf = (page) =>
    [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replaceAll(' ', '-')
        .replace(/[^\w-]/g, ''),
    )
  for (const page of pages) {
    for (const [link, path, anchor] of read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)) {
      const target = path ? join(dirname(page), path) : page
      t.true(existsSync(join(root, target)) && (!anchor || anchorsOf(target).includes(anchor)), `${page}: ${link}`)
    }
  }
})
