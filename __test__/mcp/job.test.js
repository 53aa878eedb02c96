import { Job } from '../../dist/mcp/job.js'
import { present } from '../../dist/mcp/present.js'
import { reportOn } from '../../dist/mcp/report.js'
import { Spool, SpoolFolder } from '../../dist/mcp/spool.js'
import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

test('a plot is in the next reply, and in no other, whatever state its job is in', async (t) => {
  const { r } = await startOwn(t)
  const { plots } = await r.eval('for (i in 1:3) plot(i)')
  const spool = () => new Spool(new SpoolFolder(), 1000)
  const job = new Job({ code: 'readline(); repeat {}' }, spool(), () => {})
  const assertShown = (status, plot) => {
    job.addPlot(plot)
    const [first, second] = [1, 2].map(() => present(reportOn([job], spool(), job)))
    t.like(first._meta['arf/result'], { status, plots: [plot.path] })
    t.is(first.content[1].data, plot.data.toString('base64'))
    t.is(second.content.length, 1)
  }

  void job.run(Promise.resolve(r))
  await waitFor(() => job.prompt)
  assertShown('prompt', plots[0])
  job.answer('')
  assertShown('running', plots[1])
  job.stop('interrupt')
  await job.done
  assertShown('interrupted', plots[2])
})
