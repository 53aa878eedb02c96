import { forBothWays } from '../helpers/sessions.js'

forBothWays('the transcript is bounded, and a secret is masked wherever the output is cut', async (t, r) => {
  const key = `ghp_${'a1B2c3'.repeat(6)}`
  await r.eval(`key <- paste0("ghp", "${key.slice(3)}"); pad <- function(n) strrep(".", n)`)
  await r.eval('cat(pad(8180), key, pad(1e6), key, pad(8180))')
  await t.throwsAsync(r.eval('f('))
  const [{ output, truncated }, ...later] = (await r.transcript({ since: 1 })).entries
  t.deepEqual([output.length, truncated, later], [2 * 8192 + '\n[...]\n'.length, true, []])
  t.notRegex(output, /a1B2|B2c3/)

  for (let count = 0; count < 205; count++) await r.eval(`${count}`)
  const { entries } = await r.transcript()
  t.deepEqual([entries.length, entries.at(-1).output], [200, '[1] 204\n'])
  t.like(await r.transcript({ limit: 1 }), { entries: { length: 1 } })
  await t.throwsAsync(r.transcript({ since: -1 }), { code: 'INVALID_PARAMS' })
})

forBothWays('long code is masked before it is cut', async (t, r) => {
  await r.eval('authenticate <- function(...) invisible()')
  for (const size of [40_000, 400_000]) {
    const filler = `x <- "${'.'.repeat(size)}"`
    await r.eval(`${filler}; password <- "middle${size}"; ${filler}; authenticate("me", "hunter2") # "`)
    await r.eval('password')
    const [{ command, truncated }, { output }] = (await r.transcript({ limit: 2 })).entries
    t.deepEqual([command.length, truncated, output], [2 * 8192 + '\n[...]\n'.length, true, '[1] "REDACTED"\n'])
    t.true(command.endsWith('authenticate("me", "REDACTED") # "'))
  }
})

forBothWays('output that shrinks as it is masked does not show a secret that was cut', async (t, r) => {
  await r.eval('keys <- strrep(paste0("password=", strrep("a1B2", 50), "\\n"), 1000)')
  await r.eval('cat(keys)')
  const [{ output }] = (await r.transcript({ limit: 1 })).entries
  t.notRegex(output, /a1|B2/)
  t.regex(output, /^password=REDACTED\n[^]*password=REDACTED\n$/)
})

forBothWays("secrets are masked in R's own ways of printing", async (t, r) => {
  await r.eval('Sys.setenv(DB_PASSWORD = "Zx81kq0Pw"); con <- list(user = "me", password = paste0("hunter", 22))')
  await r.eval('Sys.getenv(c("DB_PASSWORD", "LANG")); con; str(con)')
  const [{ output }] = (await r.transcript({ limit: 1 })).entries
  t.notRegex(output, /Zx81|hunter/)
  t.regex(output, /\$user\n\[1\] "me"/)
})
