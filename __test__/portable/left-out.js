// The portable tests that don't run on Windows, under their reasons. Each is named by the start of its title.

/** `.ci/cross/wine` sets this, for what only Wine and its R lack. */
export const isWine = process.env.ARF_TEST_WINE === '1'

/** Wine has no ConPTY for a test to drive, and its own console takes escape sequences for text. `.ci/platforms` has a check in their place. */
export const CONSOLE_TESTS = '__test__/console/{commands,editing,question,running,sharing,typing}.test.js'

const LEFT_OUT = {
  'Windows has no signals': [
    'a grandchild keeps its grace',
    'close works on a stopped child',
    'list clears the socket and the draft',
    'an interrupt while idle does nothing',
    'a signal sent straight to R',
    '--plots-dir saves each page, and Ctrl+C',
    'after tools::pskill',
    'SIGTERM during a loop',
    'SIGINT during a loop',
    'SIGHUP during a loop',
    "R's children and temp folder go with it even if the guard can't act",
    "when a reply and R's death arrive together",
  ],
  'a Job Object has no way out, and no process groups': [
    'a process that leaves the group',
    "without a group, a survivor's output",
    '--keep-children spares',
  ],
  "Windows has no file modes, and a pipe's name is not a file": [
    'the socket and the session file are private',
    'a runtime folder that is',
    'a file that is not a program is refused',
  ],
  'the example connects to a Unix socket': ['curl can send a large body', 'the Python example runs'],
  "an open file can't be deleted on Windows": ['a deleted folder is made again'],
  'making a link takes a privilege on Windows': [
    'a file that is a link is left',
    'without its guard nothing is started',
  ],
  "it counts or controls Unix's descriptors": [
    'a child inherits no descriptor',
    'a stalled reader stops the child',
    '2,000 cycles leak no',
  ],
  'Windows has no fork': [
    'forked workers print',
    'an interrupt stops parallel::mclapply',
    'in any order of events, what a client is told is true',
  ],
  'it finds the guard with ps': ['when the guard is killed R ends itself'],
  'it is about bash': [
    'a full disk stops no evaluation',
    'a script can start a session in the background',
    'with --log-file a session lets go of stderr',
  ],
  "it compiles C code for Unix's event loop or descriptors": [
    'what C code writes',
    'output stays in order after a flood',
    'after .Call("segfault")',
    'a request behind a stuck idle callback',
    'a runaway idle callback',
    'callbacks run while idle',
  ],
  ...(isWine && {
    'the R that is built for Wine has no help pages': ['help, the pager and the browser give plain text'],
    "it crashes Wine's server": ['a full queue refuses at once'],
  }),
}

export function reasonToLeaveOut(title) {
  return Object.keys(LEFT_OUT).find((reason) => LEFT_OUT[reason].some((start) => title.startsWith(start)))
}
