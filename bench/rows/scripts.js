import { mkdirSync, writeFileSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { join } from 'node:path'

import { alternate, time } from '../measure.js'
import { Absent, arfBin } from '../rig.js'

const SCRIPTS = 40
const SETUP = 'suppressMessages(library(tidyverse))\norders <- readRDS("orders.rds")\n'
const MAKE_TABLE = `library(tidyverse); set.seed(1); n <- 1e5
saveRDS(tibble(shop = sample(letters, n, TRUE), day = as.Date("2024-01-01") + sample(365, n, TRUE),
  price = round(runif(n, 1, 100), 2), note = sample(c("gift wrap", "late delivery", NA), n, TRUE)), "orders.rds")`

/** Each takes the script's number. They use different packages, since a fork has to read in what it is first to call. */
const CHECKS = [
  (n) => `stopifnot(nrow(filter(orders, price > ${n})) < nrow(orders))`,
  (n) => `totals <- summarise(group_by(orders, shop), total = sum(price) + ${n})\nstopifnot(nrow(totals) == 26)`,
  (n) => `wide <- pivot_wider(count(head(orders, ${1000 * n}), shop, note), names_from = note, values_from = n)
stopifnot(ncol(wide) == 4)`,
  (n) =>
    `late <- mutate(orders, is_late = str_detect(note, "late"), due = month(day + ${n}))\nstopifnot(max(late$due) == 12)`,
  (n) => `shops <- tibble(shop = letters, size = map_int(1:26, \\(i) i + ${n}L))
stopifnot(!anyNA(left_join(orders, shops, by = "shop")$size))`,
]

export default [
  {
    id: 'run-each',
    work: `${SCRIPTS} test scripts with the tidyverse and a shared table, set-up included`,
    peer: '`xargs -P` over Rscript',
    reach: 1 / 8,
    async run(rig) {
      if (process.platform !== 'linux') throw new Absent('only Linux has forks')
      const write = (name, code) => writeFileSync(join(rig.folder, name), code)
      for (const folder of ['forked', 'alone']) mkdirSync(join(rig.folder, folder))
      write('setup.R', SETUP)
      write('table.R', MAKE_TABLE)
      await rig.need('the tidyverse', 'Rscript', ['table.R'])
      for (let number = 1; number <= SCRIPTS; number++) {
        const check = `${CHECKS[number % CHECKS.length](number)}\n`
        write(`forked/test-${number}.R`, check)
        write(`alone/test-${number}.R`, `source("setup.R")\n${check}`)
      }

      const arf = (...args) => rig.run(process.execPath, [arfBin, 'ipc', ...args])
      const inForks = async () => {
        const { child, socket } = await rig.headless()
        await arf('run', '--socket', socket, 'setup.R')
        await arf('run-each', '--socket', socket, 'forked')
        await child.stop()
      }
      const alone = () => rig.run('sh', ['-c', `ls alone/* | xargs -n 1 -P ${availableParallelism()} Rscript`])
      return alternate([() => time(inForks), () => time(alone)], { rounds: 3 })
    },
  },
]
