import { dirname } from 'node:path'

import { onEachSystem, startConfined } from '../helpers/sandbox.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

const gitSettings = (pairs) => ({
  GIT_CONFIG_COUNT: String(pairs.length),
  ...Object.fromEntries(pairs.map(([key], index) => [`GIT_CONFIG_KEY_${index}`, key])),
  ...Object.fromEntries(pairs.map(([, value], index) => [`GIT_CONFIG_VALUE_${index}`, value])),
})

onEachSystem('what history knows as a secret is withheld, and git still works', async (t, scratch, start) => {
  Object.assign(scratch.env, {
    DBPASS: 'hunter2',
    AUTHORIZATION: 'hunter2',
    STORAGE: 'AccountName=me;AccountKey=hunter2',
    ...gitSettings([
      ['http.extraHeader', 'Authorization: Bearer hunter2'],
      ['user.name', 'Me'],
      ['url.https://me:hunter2@example.invalid/.insteadOf', 'https://example.invalid/'],
      ['github.token', 'hunter2'],
    ]),
  })
  scratch.write('home/.Renviron', 'JWT=hunter2\nQUEUE="Endpoint=x;SharedAccessKey=hunter2"\n')
  const { say } = await start()
  t.notRegex(await say('print(Sys.getenv()); system("git config --list; cat $R_ENVIRON_USER")'), /hunter2/)
  t.is(await say('system("git config user.name")'), 'Me')
  t.regex(await say('Sys.getenv("DBPASS")'), /withholds DBPASS.* --allow-env DBPASS/)
})

test("a withheld setting of git's can be allowed", async (t) => {
  const scratch = new Scratch(t)
  Object.assign(scratch.env, gitSettings([['github.token', 'wanted']]))
  const { say } = await startConfined(t, ['--allow-env', 'GIT_CONFIG_VALUE_0'], scratch)
  t.is(await say('system("git config github.token")'), 'wanted')
})

for (const flags of [[], ['--isolate']]) {
  test(`the site's Renviron gives R its settings and libraries, but no secret [${flags}]`, async (t) => {
    const scratch = new Scratch(t)
    const data = scratch.write('site/library/data', 'listed\n')
    const secrets = 'https_proxy=http://me:hunter2@proxy.invalid:8080\nDBPASS=hunter2\nMY_TOKEN=wanted\n'
    scratch.env.R_ENVIRON = scratch.write('Renviron.site', `${secrets}REGION=eu\nR_LIBS=${dirname(data)}\n`)
    const { say } = await startConfined(t, [...flags, '--allow-env', 'MY_TOKEN'], scratch)
    t.regex(await say(`readLines("${scratch.env.R_ENVIRON}")`), /^Error/m)
    t.notRegex(await say('print(Sys.getenv()); system("cat $R_ENVIRON")'), /hunter2/)
    t.is(await say(`cat(Sys.getenv(c("REGION", "MY_TOKEN")), readLines("${data}"))`), 'eu wanted listed')
    const childsLibraries =
      'system2(file.path(R.home("bin"), "Rscript"), "-", stdout = TRUE, input = "writeLines(.libPaths())")'
    t.is(await say(`cat(identical(${childsLibraries}, .libPaths()))`), 'TRUE')
  })
}

test("a .Renviron with a withheld secret can't be read, wherever it is", async (t) => {
  const scratch = new Scratch(t)
  scratch.env.R_ENVIRON_USER = scratch.write('home/settings/renviron', 'DBPASS=hunter2\nREGION=eu\n')
  const { say } = await startConfined(t, [], scratch)
  t.regex(await say('readLines("~/settings/renviron")'), /^Error/m)
  t.is(await say('cat(Sys.getenv("REGION"))'), 'eu')
})
