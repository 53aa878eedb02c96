// Checkpoints, rollbacks and forks, while any of their processes may be killed at any moment.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { setTimeout } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'

import { waitFor } from '../../__test__/helpers/wait.js'

const OWNER = fileURLToPath(new URL('../copying-owner.js', import.meta.url))
const ENDINGS = ['owner', 'guard', 'both', 'close']

export async function copies(trial) {
  const rounds = ENDINGS.length * (trial.isShort ? 1 : 12)
  let steps = 0
  let kills = 0
  for (let round = 0; round < rounds; round++) {
    const owner = trial.scratch.spawn(process.execPath, [OWNER, String(trial.random(1e9))])
    await waitFor(() => owner.out || owner.exitCode !== null)
    for (let blows = 5 + trial.random(20); blows > 0; blows--) {
      await setTimeout(trial.random(150))
      const victim = trial.pick([undefined, ...named(trial, /^arf-(r|checkpoint)$/)])
      if (victim) kills += (trial.signal(victim, 'SIGKILL'), 1)
    }

    const ending = ENDINGS[round % ENDINGS.length]
    const guards = ending === 'guard' || ending === 'both' ? await waitForGuards(trial) : []
    if (ending === 'owner' || ending === 'both') owner.kill('SIGKILL')
    for (const guard of guards) trial.signal(guard, 'SIGKILL')
    owner.kill('SIGTERM')
    const { code, signal, stdout, stderr } = await owner.done
    assert.deepEqual([stderr, code ?? signal], ['', ending === 'owner' || ending === 'both' ? 'SIGKILL' : 0], ending)
    steps += stdout.length
    await trial.checkNothingIsLeft({ spareFolders: ending === 'both' })
  }
  return `${steps} steps, ${kills} kills`
}

/** There is a moment with none, between the owner's last session and its next. */
function waitForGuards(trial) {
  return waitFor(() => {
    const guards = named(trial, /^arf-guard$/)
    return guards.length > 0 && guards
  })
}

function named(trial, pattern) {
  return trial.processes().filter((pid) => {
    try {
      return pattern.test(readFileSync(`/proc/${pid}/comm`, 'latin1').trim())
    } catch {
      return false
    }
  })
}
