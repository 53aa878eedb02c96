import { Job } from '../../dist/tools/job.js'
import { present } from '../../dist/tools/present.js'
import { reportOn } from '../../dist/tools/report.js'
import { Spool, SpoolFolder } from '../../dist/tools/spool.js'
import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

test('a plot is in the next reply, and in no other, whatever state its job is in', async (t) => {
  const { r } = await startOwn(t)
  const { plots } = await r.eval('for (i in 1:3) plot(i)')
  const spool = () => new Spool(new SpoolFolder('unused'), 1000)
  const job = new Job({ code: 'readline(); repeat {}' }, spool(), () => {})
  const assertShown = async (status, plot) => {
    job.addPlot(plot)
    const [first, second] = await Promise.all([1, 2].map(() => present(reportOn([job], spool(), job))))
    t.like(first.data, { status, plots: [plot.path] })
    t.is(first.images[0].data, plot.data.toString('base64'))
    t.deepEqual(second.images, [])
  }

  void job.run(Promise.resolve(r))
  await waitFor(() => job.prompt)
  await assertShown('prompt', plots[0])
  job.answer('')
  await assertShown('running', plots[1])
  job.stop('interrupt')
  await job.done
  await assertShown('interrupted', plots[2])
})
