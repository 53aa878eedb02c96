import { setTimeout } from 'node:timers/promises'

import { deferred } from '../deferred.js'
import { checkParams, controlParams } from '../protocol/params.js'
import type { Results, TranscriptEntry, WirePlot } from '../protocol/results.js'
import { toWirePlot } from '../protocol/wire-details.js'
import type { TranscriptQuery } from '../workspace/transcript/log.js'
import type { Workspace } from '../workspace/workspace.js'
import type { Method, Peer } from './dispatch.js'
import { type MethodContext, workspaceFor } from './operation-method.js'

/** A follower hears of changes in batches, so that a quick command comes once and a flood of output comes seldom. */
const BATCH_MS = 100

/** Followers get their reply once `closing` settles. */
export function transcriptMethod(context: MethodContext, closing: Promise<unknown>): Method<Results['transcript']> {
  const followers = new Set<() => void>()
  void closing.then(() => followers.forEach((stop) => stop()))

  async function follow(
    workspace: Workspace,
    { since, limit }: TranscriptQuery,
    peer: Peer,
  ): Promise<Results['transcript']> {
    let wake = deferred()
    let isOver = false
    const stop = () => {
      isOver = true
      wake.resolve()
    }
    followers.add((peer.onLeft = stop))
    for (let seen = 0; ; limit = undefined) {
      const isLast = isOver
      wake = deferred()
      void workspace.transcript.changed.then(wake.resolve)
      const { entries, revision, ...rest } = await workspace.transcript.read({ since, limit }, seen)
      seen = revision
      for (const entry of entries) await peer.notify({ method: 'entry', params: toWire(entry) })
      if (isLast) {
        followers.delete(stop)
        return { entries: [], ...rest }
      }
      if (!isOver) await wake.promise
      if (!isOver) await setTimeout(BATCH_MS)
    }
  }

  return async (json, peer) => {
    const params = checkParams(controlParams.transcript, json)
    const query = { since: params.since ?? undefined, limit: params.limit ?? undefined }
    const workspace = workspaceFor(context, params.branch)
    if (params.follow) return follow(workspace, query, peer)
    const transcript = await workspace.readTranscript(query)
    return { ...transcript, entries: transcript.entries.map(toWire) }
  }
}

function toWire(entry: TranscriptEntry): TranscriptEntry<WirePlot> {
  return { ...entry, plots: entry.plots.map(toWirePlot) }
}
