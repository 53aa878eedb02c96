import { existsSync, readFileSync, statSync } from 'node:fs'

import { usualTools } from '../../dist/cli/commands/agent-tools.js'
import { agentShell } from '../helpers/agent.js'
import { WAIT_FOR_GO } from '../helpers/mcp.js'
import { waitUntilGone } from '../helpers/processes.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const BEGIN = 'invisible(file.create("begun"))'

test('eval keeps a confined R with undo, and gives text, plots and a status', async (t) => {
  const { scratch, agent, spawn, records } = agentShell(t)
  const first = await agent('eval', 'x <- 1; plot(cars); x')
  t.like(first, { code: 0 })
  t.true(first.stderr.startsWith(`[Started a new R session in ${scratch.cwd}.]\n`))
  const [, plot] = /^\[1] 1\n\[made x: numeric 1]\n\[plot: (.*)]\n$/.exec(first.stdout)
  t.deepEqual([readFileSync(plot).toString('latin1', 1, 4), statSync(plot).mode & 0o777], ['PNG', 0o600])

  t.like(await agent('eval', 'stop("no")'), { code: 1, stdout: 'Error: no\n[error]\n', stderr: '' })
  t.regex((await agent('eval', 'writeLines("a", "../outside")')).stdout, /The sandbox refused to write/)
  t.like(await spawn(['eval'], { input: '-x + 3\n' }).done, { code: 0, stdout: '[1] 2\n' })
  scratch.write('work/saved.R', '\uFEFFx <- nchar("é")  + 1\r\nwriteLines("a", "made")\r\n')
  t.like(await agent('eval', '--file', 'saved.R'), { code: 0 })
  t.like(await agent('objects'), { code: 0, stdout: 'x: numeric = 2\n' })
  t.like(await agent('undo'), { code: 0 })
  t.deepEqual([(await agent('eval', '--', '-x')).stdout, scratch.has('work/made')], ['[1] -1\n', false])

  for (const [args, said] of [
    [['eval', '--file', 'missing.R'], /Could not read the code from missing.R/],
    [['eval', 'x', '<-', '2'], /"<-" is one argument too many/],
    [['undo', '--steps', 'all'], /steps is wrong.*expected number/],
    [['eval', '1', '--project', 'saved.R'], /saved.R is not a folder/],
  ]) {
    const { code, stderr } = await agent(...args)
    t.is(code, 2)
    t.regex(stderr, said)
  }

  const [{ pid, socket }] = records()
  t.like(await agent('stop'), { code: 0, stdout: `Stopped the R session in ${scratch.cwd}.\n` })
  await waitUntilGone(pid)
  t.deepEqual([records(), existsSync(socket), existsSync(plot)], [[], false, false])
  t.like(await agent('stop'), { code: 0, stdout: `No R session is running in ${scratch.cwd}.\n` })
})

test('long code outlasts its call and a killed caller, and Ctrl+C interrupts it', async (t) => {
  const { scratch, agent, spawn } = agentShell(t)
  // The caller that is killed is the one that started the session, and its whole group goes, as at a shell tool's timeout.
  const killed = spawn(['eval', `cat("before\\n"); ${BEGIN}; ${WAIT_FOR_GO}; cat("after\\n")`], { detached: true })
  await waitFor(() => scratch.has('work/begun'))
  process.kill(-killed.pid, 'SIGKILL')
  await killed.done
  const waiting = await waitFor(async () => {
    const result = await agent('eval', '', '--wait-ms', '0')
    return result.stdout.includes('\nbefore\n') && result
  })
  t.is(waiting.code, 3)
  t.regex(waiting.stdout, /r_interrupt is `arf agent interrupt`. To wait, run `arf agent eval ''`/)
  scratch.write('work/go', '')
  t.regex((await agent('eval', '')).stdout, /: done]\nafter\n/)

  t.like(await agent('eval', 'name <- readline("Who? ")'), { code: 3 })
  t.like(await agent('eval', 'Ada'), { code: 0 })
  const stopped = spawn(['eval', 'cat(name, "\\n"); invisible(file.create("again")); repeat Sys.sleep(0.01)'])
  await waitFor(() => scratch.has('work/again'))
  stopped.kill('SIGINT')
  const { code, stdout } = await stopped.done
  t.is(code, 130)
  t.regex(stdout, /^Ada \n.*\[interrupted]\n/s)

  const endless = 'fit <- 7; invisible(file.create("forked")); repeat Sys.sleep(0.01)'
  t.regex((await agent('eval', endless, '--branch', 'my fit', '--wait-ms', '0')).stdout, /eval '' --branch 'my fit'`/)
  await waitFor(() => scratch.has('work/forked'))
  await agent('interrupt', 'my fit')
  const inBranch = spawn(['eval', '--branch', 'my fit', 'invisible(file.create("last")); repeat Sys.sleep(0.01)'])
  await waitFor(() => scratch.has('work/last'))
  inBranch.kill('SIGINT')
  t.regex((await inBranch.done).stdout, /\[interrupted]/)
  t.like(await agent('merge', 'my fit', 'fit'), { code: 0 })
  t.is((await agent('eval', 'fit')).stdout, '[1] 7\n')
})

test('the skill names every tool, and is installed without replacing a skill that someone wrote', async (t) => {
  const { scratch, agent } = agentShell(t)
  const { stdout: skill } = await agent('skill')
  t.regex(skill, /^---\nname: arf\ndescription: [^:\n]{1,1024}\n---\n/)
  for (const { name } of usualTools()) t.true(skill.includes(name.replace('r_', '- `arf agent ')), name)

  const [claude, codex] = ['.claude', '.agents'].map((folder) => `home/${folder}/skills/arf/SKILL.md`)
  scratch.write(codex, 'Mine')
  t.regex((await agent('skill', '--install')).stderr, /SKILL.md is someone's own work/)
  t.deepEqual([scratch.has(claude), readFileSync(scratch.path(codex), 'utf8')], [false, 'Mine'])
  scratch.write(codex, `${skill}From an older arf`)
  t.like(await agent('skill', '--install'), { code: 0 })
  for (const file of [claude, codex]) t.is(readFileSync(scratch.path(file), 'utf8'), skill)
})
