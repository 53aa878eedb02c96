import { type Ending, statusNumber } from './supervision.js'

/** What is known of a child's cleanup. Only `confirmed` is success. */
export interface CleanupReceipt {
  outcome: 'pending' | 'confirmed' | 'unconfirmed' | 'unavailable'
  /** With the outcome `confirmed`, why the child ended. Otherwise, why the cleanup is not confirmed. */
  reason: 'exited' | 'closed' | 'running' | 'guard_lost' | 'child_not_reaped' | 'group_not_absent' | 'expired'
  childReaped: boolean
  /** `none` if the child had no group of its own. */
  group: 'absent' | 'unconfirmed' | 'none'
  /** The exit code, or 128 plus the number of the signal. */
  status: number | null
  guardStatus: number | null
}

export function receiptFor(
  ending: Ending | 'running' | 'expired',
  hasGroup: boolean,
  wasClosed: boolean,
): CleanupReceipt {
  const unknownGroup = hasGroup ? 'unconfirmed' : 'none'
  if (typeof ending === 'string') {
    const outcome = ending === 'running' ? 'pending' : 'unavailable'
    return { outcome, reason: ending, childReaped: false, group: unknownGroup, status: null, guardStatus: null }
  }

  const { cleanup, status, guardStatus } = ending
  const group = cleanup?.groupAbsent ? 'absent' : unknownGroup
  const obstacle = !cleanup
    ? 'guard_lost'
    : !cleanup.childReaped
      ? 'child_not_reaped'
      : group === 'unconfirmed'
        ? 'group_not_absent'
        : undefined
  return {
    outcome: obstacle ? 'unconfirmed' : 'confirmed',
    reason: obstacle ?? (wasClosed ? 'closed' : 'exited'),
    childReaped: cleanup?.childReaped ?? false,
    group,
    status: status && statusNumber(status),
    guardStatus: guardStatus && statusNumber(guardStatus),
  }
}
