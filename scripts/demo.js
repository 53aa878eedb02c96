// Starts a headless session, uses it through `arf ipc` as a script would, and shuts it down.
import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'

const arf = fileURLToPath(new URL('../bin/arf.cjs', import.meta.url))
const flags = ['--json', '--no-history', '--ipc-eval-unrestricted']

console.log(`$ arf headless ${flags.join(' ')} &`)
const server = spawn(process.execPath, [arf, 'headless', ...flags], { stdio: ['ignore', 'pipe', 'inherit'] })
server.on('exit', (code) => process.exit(code ?? 1))
const [line] = await once(createInterface(server.stdout), 'line')
const { pid, r_version, socket_path } = JSON.parse(line)
console.log(`R ${r_version} is listening on ${socket_path}`)

ipc('eval', 'fit <- lm(mpg ~ wt, mtcars); coef(fit)')
ipc('eval', 'plot(mpg ~ wt, mtcars); abline(fit); dev.off(); cat(dir(tempdir(), "png$", full.names = TRUE))')
ipc('eval', 'no_such_object')
ipc('shutdown')

function ipc(action, ...code) {
  console.log(`\n$ arf ipc ${[action, ...code.map((text) => `'${text}'`)].join(' ')}`)
  const { status } = spawnSync(process.execPath, [arf, 'ipc', action, '--pid', String(pid), ...code], {
    stdio: 'inherit',
  })
  if (status !== 0) process.exit(1)
}
