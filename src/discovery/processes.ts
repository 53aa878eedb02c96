import { readFileSync } from 'node:fs'
import { uptime } from 'node:os'

import { attempt } from '../attempt.js'

const MS_PER_TICK = 10

export function isRunning(pid: number): boolean {
  try {
    process.kill(pid, 0)
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EPERM') return false
  }
  return readStat(pid)?.state !== 'Z'
}

/** Tells this process from any other that has had its pid. Only Linux offers this without running a command. */
export function processIdentity(pid: number): string | undefined {
  const stat = readStat(pid)
  return stat && `${readProc('sys/kernel/random/boot_id')?.trim()}/${stat.startTicks}`
}

/** When the process began, in Unix milliseconds. Linux only. */
export function startTime(pid: number): number | undefined {
  const stat = readStat(pid)
  return stat && Date.now() - uptime() * 1000 + stat.startTicks * MS_PER_TICK
}

function readStat(pid: number): { state: string | undefined; startTicks: number } | undefined {
  // Under qemu, as in a container for another processor, a process that reads its own `stat` gets made-up figures. Its thread's are true.
  const stat = readProc(`${pid}/task/${pid}/stat`)
  // The command's name may itself hold spaces and brackets, so the fields are counted from the last `)`.
  const fields = stat?.slice(stat.lastIndexOf(')') + 2).split(' ')
  return fields && { state: fields[0], startTicks: Number(fields[19]) }
}

function readProc(path: string): string | undefined {
  return attempt(() => readFileSync(`/proc/${path}`, 'utf8'))
}
