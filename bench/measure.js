/** A quick model's time between a reply and its next call. */
export const PAUSE = 700

/** Returns how many milliseconds `action` took. */
export async function time(action) {
  const start = performance.now()
  await action()
  return performance.now() - start
}

/**
 * Samples the contenders in turn, so that other load on the machine affects them all alike. Each is a function that
 * returns one measurement. The first round only warms up.
 */
export async function alternate(contenders, { rounds, batch = 1 }) {
  const samples = contenders.map(() => [])
  for (let round = 0; round <= rounds; round++) {
    for (const [index, sample] of contenders.entries()) {
      for (let count = 0; count < batch; count++) samples[index].push(await sample())
      if (round === 0) samples[index] = []
    }
  }
  return samples.map(summarize)
}

export function summarize(samples) {
  const sorted = samples.toSorted((a, b) => a - b)
  const at = (share) => sorted[Math.min(sorted.length - 1, Math.floor(share * sorted.length))]
  return { median: at(0.5), p99: at(0.99), samples: sorted.length }
}
