// The portable tests that don't run on Windows, under their reasons. Each is named by the start of its title.
const LEFT_OUT = {
  'Windows has no TERM or STOP': [
    'a grandchild keeps its grace',
    'close works on a stopped child',
    'list clears the socket and the draft',
  ],
  'a Job Object has no way out, and no process groups': [
    'a process that leaves the group',
    "without a group, a survivor's output",
  ],
  "Windows has no file modes, and a pipe's name is not a file": [
    'the socket and the session file are private',
    'a runtime folder that is',
    "the command is looked up on the child's PATH",
  ],
  "it counts or controls Unix's descriptors": [
    'a child inherits no descriptor',
    'a stalled reader stops the child',
    '2,000 cycles leak no',
  ],
  'R has no fork on Windows': ['forked workers print'],
  'it needs a C compiler': ['what C code writes', 'output stays in order after a flood'],
}

export function reasonToLeaveOut(title) {
  return Object.keys(LEFT_OUT).find((reason) => LEFT_OUT[reason].some((start) => title.startsWith(start)))
}
