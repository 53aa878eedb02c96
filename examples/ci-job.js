// A CI check: fits y on x in a CSV file, saves the plot, and fails if R does or the fit is poor.
// Usage: node examples/ci-job.js data.csv
import { writeFile } from 'node:fs/promises'

import { RError, startSession } from 'arf'

const [path] = process.argv.slice(2)
if (!path) throw new Error('Name the CSV file to check')

const r = await startSession({ args: ['--vanilla'] })
try {
  await r.set('path', path)
  const { plots } = await r.eval(
    `d <- read.csv(path)
    fit <- lm(y ~ x, d)
    plot(y ~ x, d)
    abline(fit)
    r_squared <- summary(fit)$r.squared`,
    { timeout: 60_000 },
  )
  const rSquared = await r.get('r_squared', { unbox: true })
  console.log(`R squared: ${rSquared.toFixed(3)}`)
  await writeFile('fit.png', plots[0].data)
  console.log('Wrote fit.png')
  if (rSquared < 0.9) process.exitCode = 1
} catch (error) {
  if (!(error instanceof RError)) throw error
  console.error([`${error.code}: ${error.message}`, ...error.traceback].join('\n  '))
  process.exitCode = 1
} finally {
  await r.close()
}
