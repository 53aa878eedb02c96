import { setTimeout } from 'node:timers/promises'

import { Absent, arfBin } from '../rig.js'
import { cpuMilliseconds, mebibytes, parentOf } from '../proc.js'

/** How long to wait before measuring, so that Node has collected the garbage from its start-up. */
const SETTLE_MS = 15_000
const WATCH_MS = 5000

const single = (median) => ({ median, p99: median, samples: 1 })
const total = (pids, measure) => pids.reduce((sum, pid) => sum + measure(pid), 0)

/** Returns the pids of an idle headless session, and those of a bare Node and a bare R. */
async function settle(rig) {
  if (process.platform !== 'linux') throw new Absent('this row reads /proc')
  const { child } = await rig.headless()
  const client = rig.spawn(process.execPath, [arfBin, 'ipc', 'eval', '--visible', 'cat(Sys.getpid())'])
  const r = Number(JSON.parse(await client.nextLine()).stdout)
  const bare = [
    rig.spawn(process.execPath, ['-e', 'process.stdin.resume()']),
    rig.spawn('R', ['--no-save', '--interactive']),
  ]
  await setTimeout(SETTLE_MS)
  return [[child.pid, parentOf(r), r], bare.map(({ pid }) => pid)]
}

export default [
  {
    id: 'idle-memory',
    work: 'Idle memory, MiB',
    peer: 'Bare Node and bare R',
    mostAbove: 30,
    run: async (rig) => (await settle(rig)).map((pids) => single(total(pids, mebibytes))),
  },
  {
    id: 'idle-cpu',
    work: 'Idle CPU, ms in 5 s',
    peer: 'Bare Node and bare R',
    mostAbove: 1,
    async run(rig) {
      const groups = await settle(rig)
      const before = groups.map((pids) => total(pids, cpuMilliseconds))
      await setTimeout(WATCH_MS)
      return groups.map((pids, index) => single(total(pids, cpuMilliseconds) - before[index]))
    },
  },
]
