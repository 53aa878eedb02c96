import ava from 'ava'

import { reasonToLeaveOut } from '../portable/left-out.js'

/**
 * The tests of one file take turns, since most start an R and some measure their own process. AVA's `serial` setting would
 * do that too, but it also makes the files take turns.
 */
export function test(title, body) {
  const reason = process.platform === 'win32' && reasonToLeaveOut(title)
  if (reason) ava.serial.skip(`${title} [${reason}]`, body)
  else ava.serial(title, body)
}
test.before = ava.serial.before
