/** Replaces `setTimeout` with a clock that moves only when it is told to. Call `restore` when done. */
export function useFakeClock() {
  const real = { setTimeout, clearTimeout }
  const timers = new Map()
  let now = 0
  globalThis.clearTimeout = (timer) => timers.delete(timer)
  globalThis.setTimeout = (action, ms) => {
    const timer = { action, unref: () => timer, refresh: () => timers.set(timer, now + ms) && timer }
    return timer.refresh()
  }
  return {
    restore: () => Object.assign(globalThis, real),
    /** Fires the timers that fall due, in order, and awaits `afterEach` after each. */
    async advance(ms, afterEach) {
      const end = now + ms
      for (;;) {
        const [timer, due] = [...timers].sort(([, a], [, b]) => a - b)[0] ?? []
        if (!timer || due > end) break
        now = due
        timers.delete(timer)
        timer.action()
        await afterEach()
      }
      now = end
    },
  }
}

/**
 * The timers that `action` sets behave as if Node were then busy for longer than any of them: each fires at once, and an
 * interval then goes on at its own pace. Returns how many timers there were.
 */
export function makeTimersOverdue(action) {
  const real = { setTimeout, setInterval }
  let count = 0
  globalThis.setTimeout = (onTime) => {
    count++
    return real.setTimeout(onTime, 1)
  }
  globalThis.setInterval = (onTime, ms) => {
    setTimeout(onTime)
    return real.setInterval(onTime, ms)
  }
  try {
    action()
  } finally {
    Object.assign(globalThis, real)
  }
  return count
}
