import { setTimeout } from 'node:timers/promises'

/** An emulator sets `ARF_TEST_SLOWDOWN`. */
export const SLOWDOWN = Number(process.env.ARF_TEST_SLOWDOWN ?? 1)
const LIMIT_MS = 30_000 * SLOWDOWN

/** Returns the first truthy result of `condition`. `describe` says what was seen if there never is one. */
export async function waitFor(condition, describe = () => String(condition)) {
  const deadline = Date.now() + LIMIT_MS
  for (;;) {
    const result = await condition()
    if (result) return result
    if (Date.now() > deadline) throw new Error(`gave up waiting for: ${describe()}`)
    await setTimeout(10)
  }
}
