import { connect } from 'arf'

import { openShared } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'

test("an agent gets the pages that it draws on the person's device, and no others", async (t) => {
  const { person, agent } = await openShared(t)
  const r = await connect({ socket: agent.socket })
  const images = async (code) => (await r.eval(code)).plots.map(({ data }) => data)

  await person.enter('plot(1:3)')
  t.deepEqual(await images('1'), [])
  const [added] = await images('{ abline(h = 1.5); dev.off() }')
  const [first, second, third] = await images(
    '{ plot(1:3); abline(h = 1.5); plot(2); grid::grid.newpage(); grid::grid.circle() }',
  )
  t.deepEqual(added, first)
  t.deepEqual(await images('grid::pushViewport(grid::viewport()); grid::popViewport()'), [])
  t.deepEqual(await images('plot(2)'), [second])
  t.notDeepEqual(third, second)
  t.deepEqual(await images('p <- recordPlot(); plot(1:3); abline(h = 1.5); replayPlot(p)'), [first, second])
  for (const opening of ['graphics.off()', 'dev.new()'])
    t.deepEqual(await images(`${opening}; grid::grid.circle()`), [third], opening)
  t.is(await person.enter('identical(getOption("device"), pdf)'), '[1] TRUE')

  const abort = new AbortController()
  const running = r.eval('{ plot(1); plot(2); Sys.sleep(60) }', { signal: abort.signal, onPlot: () => abort.abort() })
  t.like(await t.throwsAsync(running), { code: 'R_INTERRUPTED', plots: { length: 2 } })
  t.deepEqual(await images('png("mine.png"); plot(1); dev.off()'), [])
})
