// What Linux says about processes.
import { readdirSync, readFileSync } from 'node:fs'

const read = (path) => readFileSync(`/proc/${path}`, 'latin1')

/** `field` is VmRSS for the memory now, or VmHWM for its peak. */
export function mebibytes(pid, field = 'VmRSS') {
  return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(read(`${pid}/status`))[1]) / 1024
}

export function cpuMilliseconds(pid) {
  return readdirSync(`/proc/${pid}/task`).reduce(
    (sum, thread) => sum + Number(read(`${pid}/task/${thread}/schedstat`).split(' ')[0]) / 1e6,
    0,
  )
}

export const parentOf = (pid) => Number(/PPid:\s*(\d+)/.exec(read(`${pid}/status`))[1])

/** In MiB, with each shared page divided among the processes that have it. */
export const shareOfMemory = (pid) => Number(/^Pss:\s*(\d+)/m.exec(read(`${pid}/smaps_rollup`))?.[1] ?? 0) / 1024

export function withDescendants(pid) {
  const children = read(`${pid}/task/${pid}/children`).split(' ').filter(Boolean)
  return [pid, ...children.map(Number).flatMap(withDescendants)]
}
