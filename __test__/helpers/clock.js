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
