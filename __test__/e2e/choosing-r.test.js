import { mkdirSync, readdirSync, symlinkSync } from 'node:fs'

import { listWithoutRig } from '../../dist/config/r/installations.js'
import { rHomeArgs, startUnrestricted } from '../helpers/headless.js'
import { fakeR, fakeRig } from '../helpers/installations.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

const PROVIDERS = `experimental.r_source_overrides = [
  { type = "version-file", file = ".r-version" },
  { type = "toml-key", file = "rproject.toml", key = "project.r_version" },
]`

function withRig(t, config = '') {
  const scratch = new Scratch(t)
  const versions = [
    { version: '4.3.1', isDefault: true },
    { version: '4.4.0' },
    { version: '4.4.2', aliases: ['release'] },
    { version: '4.10.0', name: 'devel' },
  ]
  for (const { version } of versions) fakeR(scratch, version)
  fakeRig(scratch, versions)
  const file = scratch.write('arf.toml', config)
  return { scratch, resolve: (args = [], env = {}) => scratch.arf(['r', 'resolve', '-c', file, ...args], { env }) }
}

test('a version is a default, an alias, a name, a number or a range', async (t) => {
  const { scratch, resolve } = withRig(t)
  const expected = {
    default: '4.3.1',
    release: '4.4.2',
    devel: '4.10.0',
    4: '4.10.0',
    4.4: '4.4.2',
    '4.4.0': '4.4.0',
    '>=4.3, <4.4.1': '4.4.0',
    '~4.3': '4.3.1',
  }
  for (const [selector, version] of Object.entries(expected)) {
    t.like((await resolve(['--with-r-version', selector])).json, {
      resolved_version: version,
      r_home: scratch.path(`R/${version}/lib/R`),
      source: 'r_version',
    })
  }
  t.like(await resolve(['--with-r-version', '4.1']), {
    code: 1,
    stderr: 'arf: no installed R matches "4.1" (installed: 4.3.1, 4.4.0, 4.4.2, 4.10.0)\n',
  })
})

test('flags beat variables, which beat the config, which beats rig', async (t) => {
  t.like((await withRig(t).resolve()).json, {
    resolved_version: '4.3.1',
    source: 'rig_default',
    r_source_override: { state: 'not_configured' },
  })
  const { scratch, resolve } = withRig(t, 'startup.r_source = { path = "../R/4.4.0" }')
  t.like((await resolve()).json, { resolved_version: '4.4.0', source: 'config' })
  t.like((await resolve([], { ARF_R_VERSION: 'release' })).json, { resolved_version: '4.4.2' })
  const ARF_R_HOME = scratch.path('R/4.10.0')
  t.like((await resolve([], { ARF_R_HOME })).json, { resolved_version: '4.10.0', source: 'r_home' })
  t.like((await resolve(['--r-home', '../R/4.3.1/lib/R'], { ARF_R_HOME })).json, { resolved_version: '4.3.1' })
  t.like(await resolve(['--with-r-version', '4'], { ARF_R_HOME }), { code: 2 })
})

test("a folder's override reports each of its states", async (t) => {
  const { scratch, resolve } = withRig(t, PROVIDERS)
  const unapplied = (state) => ({
    state,
    provider: null,
    file: null,
    key: null,
    requested_version: null,
    resolved_version: null,
  })
  t.like((await resolve()).json, { r_source_override: unapplied('no_match'), warnings: [] })

  for (const [text, warning] of [
    ['9.9', /no installed R matches/],
    ['devel', /not a version/],
    ['', /not a version/],
  ]) {
    scratch.write('work/.r-version', text)
    const { json } = await resolve()
    t.like(json, { resolved_version: '4.3.1', r_source_override: unapplied('failed') })
    t.regex(json.warnings[0], warning)
  }

  scratch.write('work/rproject.toml', '[project]\nr_version = 4.10')
  t.regex((await resolve()).json.warnings[1], /not a quoted string/)
  scratch.write('work/rproject.toml', '\uFEFF[project]\r\nr_version = "4.4"\r\n')
  const applied = {
    state: 'applied',
    provider: 'toml-key',
    file: 'rproject.toml',
    key: 'project.r_version',
    requested_version: '4.4',
    resolved_version: '4.4.2',
  }
  t.like((await resolve()).json, { source: 'override', r_source_override: applied })

  scratch.write('work/.r-version', '\uFEFF\r\n  4.4.0 \r\nignored')
  t.like((await resolve()).json, {
    resolved_version: '4.4.0',
    r_source_override: { provider: 'version-file', key: null },
    warnings: [],
  })
  t.like((await resolve([], { ARF_R_VERSION: '4.3' })).json, { r_source_override: unapplied('shadowed_by_cli') })
  t.like((await resolve(['--no-r-source-overrides'])).json, {
    resolved_version: '4.3.1',
    r_source_override: unapplied('disabled'),
  })
})

test('without rig, versions are found in the install folders', async (t) => {
  const scratch = new Scratch(t)
  const home = fakeR(scratch, '4.5.1')
  const found = (await listWithoutRig([scratch.path('R'), scratch.path('none')])).find(({ name }) => name === '4.5.1')
  t.deepEqual([found.version, await found.findHome()], ['4.5.1', home])
})

test('a missing or unfit R gets a message that says what to do', async (t) => {
  const scratch = new Scratch(t)
  const nowhere = { env: { PATH: scratch.path('home') } }
  for (const [args, message, options] of [
    [['--no-r-auto-discovery'], /R was not found\. Install it/, nowhere],
    [['-c', scratch.write('rig.toml', 'startup.r_source = "rig"')], /rig is missing/, nowhere],
    [['--r-home', fakeR(scratch, '4.4.0', { shared: false })], /no shared library.*--enable-R-shlib/],
    [['--r-home', fakeR(scratch, '4.1.3')], /4\.1\.3, and arf needs 4\.2/],
    [['--r-home', 'nothing'], /no R at .*nothing/],
    [['--r-home', fakeR(scratch, '4.4.1')], /R failed to start/],
  ]) {
    const { code, stderr } = await scratch.arf(['headless', ...args], options)
    t.is(code, 1)
    t.regex(stderr, message)
  }
})

test('the R that runs is the one that was predicted, with its own library', async (t) => {
  const r = await startUnrestricted(t)
  const { json } = await r.scratch.arf(['r', 'resolve', '--r-home', r.info.r_home])
  t.is(await r.text('format(getRversion())'), json.resolved_version)

  const scratch = new Scratch(t)
  fakeRig(scratch, [{ version: json.resolved_version, path: json.r_home }])
  scratch.write('work/.r-version', json.resolved_version)
  const env = { R_HOME: fakeR(scratch, '4.9.9') }
  const overridden = await startUnrestricted(t, ['-c', scratch.write('arf.toml', PROVIDERS)], {
    scratch,
    env,
    chooseR: false,
  })
  t.like(overridden.info, {
    r_home: r.info.r_home,
    r_version: json.resolved_version,
    r_source_override: { state: 'applied' },
  })
})

test("a version whose script names the current one, as in macOS's framework, runs from its own home", async (t) => {
  const scratch = new Scratch(t)
  const { r_home: current, resolved_version: version } = (await scratch.arf(['r', 'resolve', ...rHomeArgs])).json
  const home = scratch.path('Versions/old$x/lib/R')
  mkdirSync(home, { recursive: true })
  for (const name of readdirSync(current)) symlinkSync(`${current}/${name}`, `${home}/${name}`)
  fakeRig(scratch, [{ version, name: 'older', path: scratch.path('Versions/old$x') }])
  for (const choice of [
    ['--r-home', home],
    ['--with-r-version', 'older'],
  ])
    t.like(await scratch.arf([...choice, '-e', 'cat(R.home())']), { stdout: home, stderr: '' })
})
