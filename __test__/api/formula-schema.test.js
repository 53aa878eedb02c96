import { formula, ref } from 'arf'
import { z } from 'zod'

import { forBothWays } from '../helpers/sessions.js'

forBothWays('call passes a formula, and a schema checks a result', async (t, r) => {
  await r.eval('k <- 2')
  const fit = await r.call('lm', { formula: formula('dist ~ I(speed / k)'), data: ref('cars') }, { as: 'plain' })
  t.is(fit.call, 'lm(formula = dist ~ I(speed/k), data = cars)')
  t.is(fit.coefficients['I(speed/k)'].toFixed(2), '7.86')
  for (const text of ['k <- 3', 'y ~ x; k <- 3', 'k <- y ~ x', 'y ~', ''])
    await t.throwsAsync(r.call('class', [formula(text)]), { code: 'R_ERROR', message: /is not one formula/ })
  t.throws(() => formula(1), { code: 'INVALID_PARAMS' })

  t.is(await r.get('k', { schema: z.number().transform(async (k) => k + 1) }), 3)
  t.deepEqual(await r.call('sqrt', [4], { schema: z.array(z.number()), unbox: false }), [2])
  const error = await t.throwsAsync(
    r.value('data.frame(n = c(1, NA))', { schema: z.array(z.object({ n: z.number() })) }),
    {
      code: 'SCHEMA_MISMATCH',
      message: /doesn't fit the schema. 1\.n: /,
    },
  )
  t.like(error.data, { issues: [{ path: [1, 'n'] }], value: [{ n: 1 }, { n: null }] })
  for (const options of [{ schema: {} }, { schema: z.any(), as: 'arrow' }])
    await t.throwsAsync(r.value('k <- 5', options), { code: 'INVALID_PARAMS' })
  t.is(await r.get('k', { as: 'plain' }), 2)
})
