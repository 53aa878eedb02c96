import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import { ask } from './client.js'
import { launch } from './launch.js'
import { describeSettings, isSatisfied, type Place, readRecord, type SessionRecord, type Settings } from './record.js'

/** A session can end between being found and being used, but not again and again. */
const MOST_STARTS = 3

/** Uses the folder's session, and starts it if need be. `use` returns undefined if the session has gone meanwhile. */
export async function reachSession<Result>(
  place: Place,
  wanted: Settings,
  use: (record: SessionRecord) => Promise<Result | undefined>,
): Promise<Result> {
  for (let starts = 0; ; starts++) {
    const record = readRecord(place)
    if (record && (await ask(record, 'ping', {}, limits.quickReplyMs))) {
      if (!isSatisfied(wanted, record.settings)) throw conflict(wanted, record)
      const result = await use(record)
      if (result !== undefined) return result
    }
    if (starts === MOST_STARTS)
      throw new ArfError('STARTUP_FAILED', `The session ends as soon as it has started. Its log is ${place.log}`)
    await start(place, wanted, record?.settings)
  }
}

/** A session that ended by itself leaves its settings, so that code never runs with more reach than it was given. */
async function start(place: Place, wanted: Settings, left: Settings | undefined): Promise<void> {
  if (!left || wanted.flags.length > 0) return launch(place, wanted)
  const hasVariables = Object.keys(wanted.variables).length > 0
  const settings = { flags: left.flags, variables: hasVariables ? wanted.variables : left.variables }
  await launch(place, settings).catch((error: Error) => {
    if (!isSatisfied(settings, wanted))
      error.message += `\nThe last session left ${describeSettings(settings)}, which \`arf agent stop\` forgets.`
    throw error
  })
}

function conflict(wanted: Settings, { settings }: SessionRecord): ArfError {
  return new ArfError(
    'INVALID_PARAMS',
    `Nothing was run. This folder's session was started with ${describeSettings(settings)}, and this command asks for ${describeSettings(wanted)}. To use the session, leave those out. To change it, run \`arf agent stop\` first, which ends its R.`,
  )
}
