import { execFileSync } from 'node:child_process'

import { root } from './scratch.js'

/** Compiles `fixtures/threads.c`. Returns R code that loads it and defines `check()`, which stops if a thread has failed. */
export function loadThreads(scratch) {
  const library = scratch.path('work/threads.so')
  execFileSync('cc', ['-shared', '-fPIC', '-pthread', '-o', library, `${root}__test__/fixtures/threads.c`])
  return `dyn.load("${library}")
    check <- function() with(.C("check_threads", line = 0L, count = 0L), if (line) stop("threads.c:", line) else count)`
}
