import { join } from 'node:path'

const rscript = process.env.ARF_TEST_R_HOME ? join(process.env.ARF_TEST_R_HOME, 'bin/Rscript') : 'Rscript'

/** A script's lines, without its heading and blank lines, and with a word in place of each seed that arf chose. */
export function bodyOf({ text }) {
  const lines = text.slice(text.indexOf('\n\n')).split('\n').filter(Boolean)
  return lines.map((line) => line.replace(/set\.seed\(\d{4,}\)/, 'set.seed(N)'))
}

/** Asserts that plain Rscript, given the script, leaves `expression` as the session has it. arf's own check has no part in this. */
export async function assertReproduces(t, { r, scratch }, { text }, expression) {
  const saved = JSON.stringify(scratch.path('again.rds'))
  const { code, stderr } = await scratch.run(rscript, [
    scratch.write('again.R', `${text}saveRDS(${expression}, ${saved})`),
  ])
  t.is(code, 0, `${text}\n${stderr}`)
  // The last bits of a fit depend on where its numbers lie in memory.
  t.is((await r.eval(`all.equal(readRDS(${saved}), ${expression}, tolerance = 1e-10)`)).value, '[1] TRUE', text)
}
