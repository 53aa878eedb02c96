import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:http'

import { runToEnd, startMcp } from './mcp.js'
import { root, Scratch } from './scratch.js'
import { test } from './test.js'

export const isLinux = process.platform === 'linux'

/** Compiles one of the fixtures, and returns the program's path. */
export function compile(scratch, name) {
  const program = scratch.path(name)
  execFileSync('cc', ['-w', '-pthread', '-o', program, `${root}__test__/fixtures/${name}.c`])
  return program
}

export const STRACE = ['strace', '--follow-forks', '--seccomp-bpf', '--output=/dev/null']
/** strace answers the two questions about Landlock's version. The call between them makes the rules. */
const FIRST_LANDLOCK = ['-e', 'trace=landlock_create_ruleset', '-e', 'inject=landlock_create_ruleset:retval=1:when=1+2']

/** The command that arf is run through, for each kind of system. */
export const systems = {
  'as it is': () => [],
  ...(isLinux && {
    'without namespaces': (scratch) => [compile(scratch, 'without'), 'namespaces'],
    'as an ordinary user': () => ['unshare', '--map-user=1000', '--map-group=1000'],
    'with the first Landlock': (scratch) => [...STRACE, ...FIRST_LANDLOCK, compile(scratch, 'without'), 'namespaces'],
  }),
}

/** Declares a test for each kind of system. Its body gets a scratch folder, and a function that starts `arf mcp` there. */
export function onEachSystem(title, body) {
  for (const [system, through] of Object.entries(systems)) {
    test(`${title} (${system})`, (t) => {
      const scratch = new Scratch(t)
      return body(
        t,
        scratch,
        (args = [], onQuestion) => startConfined(t, args, scratch, through(scratch), onQuestion),
        system,
      )
    })
  }
}

const CHANGES = /\n\[(made|changed|removed|attached|files (made|overwritten|deleted):) .*\]$/

/** `say(code)` resolves with the text of the code's replies, apart from the last line on what it changed. */
export async function startConfined(t, args, scratch, through, onQuestion) {
  const mcp = await startMcp(t, args, scratch, through, onQuestion)
  return { ...mcp, say: async (code) => (await runToEnd(mcp.run, code)).text.replace(CHANGES, '') }
}

/** An HTTP server on loopback, which notes each request's URL. */
export async function serve(t, answer = (_, response) => response.end('served\n'), host = '127.0.0.1') {
  const seen = []
  const server = createServer((request, response) => {
    seen.push(request.url)
    answer(request, response)
  })
  await once(server.listen(0, host), 'listening')
  t.teardown(() => server.close().closeAllConnections())
  return { server, seen, port: server.address().port }
}

/** R code that runs Python code, for the calls that R has no function for. */
export function python(code) {
  return `system2("/usr/bin/python3", input = ${JSON.stringify(`import os, socket, fcntl, termios\n${code}`)})`
}
