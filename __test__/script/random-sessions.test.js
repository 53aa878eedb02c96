// Seeded sessions of edits, errors and undos. `ARF_TEST_SESSIONS=100` runs more of them, and logs how the scripts came out.
import { assertReproduces } from '../helpers/proofs.js'
import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const SESSIONS = Number(process.env.ARF_TEST_SESSIONS ?? 2)
const NAMES = ['a', 'b', 'c', 'd', 'g', 'h']
const START = `${NAMES.map((name, at) => `${name} <- ${at} + 1:3`).join('\n')}\ne <- new.env(); e$v <- 0; f <- function(x) x`

const statements = [
  (x, y, z) => `${x} <- ${y} + ${z}`,
  (x, y) => `${x}[2] <- sum(${y})`,
  (x) => `${x} <- runif(3)`,
  (x, y, _, n) => `${x} <- rev(${y}) * ${n}`,
  (x, _, __, n) => `${x} <- ${n}:${n + 2}`,
  (x) => `f <- function(x) x + ${x}`,
  (x, y) => `${x} <- f(${y})`,
  (x) => `e$v <- e$v + ${x}[1]`,
  (x) => `local({ other <- e; other$v <- ${x}[3] })`,
  (x, y) => `${x} <- ${y} - e$v`,
  (x, y) => `(function() ${x} <<- get("${y}") / 2)()`,
  (x, y, z) => `${x} <- unname(fitted(lm(${y} ~ I(${z} + 1:3))))`,
  (x) => `saveRDS(${x}, "kept.rds")`,
  (x) => `if (file.exists("kept.rds")) ${x} <- readRDS("kept.rds")`,
  (_, __, ___, n) => `set.seed(${n})`,
  (x) => `summary(${x})`,
  (x) => `str(${x})`,
  (x) => `sample(${x})`,
  (x) => `${x} <- missing_one + 1`,
  (x) => `${x} <- rnorm(3) + "a"`,
  (x) => `for (i in 1:3) { ${x}[i] <- i; if (i == 2) stop("no") }`,
]

function randomFrom(seed) {
  let state = seed * 7919
  return (count) => Math.floor(((state = (state * 48271) % 2147483647) / 2147483647) * count)
}

test('Rscript reproduces the script of a random session', async (t) => {
  const tally = { short: 0, kept: 0, total: 0 }
  for (let seed = 1; seed <= SESSIONS; seed++) {
    const random = randomFrom(seed)
    const pick = (list) => list[random(list.length)]
    const session = await startOwn(t, { recover: true, sandbox: true })
    const { r } = session
    await r.eval(START)
    for (let step = 0; step < 20; step++) {
      const write = () => pick(statements)(pick(NAMES), pick(NAMES), pick(NAMES), random(9) + 1)
      await r.eval(Array.from({ length: 1 + random(3) }, write).join('\n')).catch(({ code }) => t.is(code, 'R_ERROR'))
      if (random(5) > 0) continue
      await r.undo({ files: true })
      if (random(3) === 0) await r.redo()
    }
    const name = seed % 3 === 1 ? undefined : pick(NAMES)
    const script = await r.script({ name })
    t.is(script.verdict, 'same', `seed ${seed}: ${script.summary}\n${script.text}`)
    await r.eval('unlink("kept.rds")')
    await assertReproduces(t, session, script, name ?? `list(${NAMES}, e$v)`)
    await r.close()
    tally.short += Number(script.extent === 'needed')
    tally.kept += script.statements.kept
    tally.total += script.statements.total
  }
  t.log(
    `The short script sufficed in ${tally.short} of ${SESSIONS}. ${tally.kept} of ${tally.total} statements were kept.`,
  )
  t.true(tally.kept < tally.total)
})
