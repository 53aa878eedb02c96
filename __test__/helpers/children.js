import { open } from 'arf/subprocess'

export const node = (code, ...args) => [process.execPath, '-e', code, '--', ...args]

/** These stand for the Unix commands of the same names, which Windows lacks. `printf` writes each character as one byte. */
export const cat = node('process.stdin.pipe(process.stdout)')
export const sleep = node('setInterval(() => {}, 1000)')
export const yes = node('const more = () => process.stdout.write("y\\n".repeat(1000), more); more()')
export const printf = (text) => node(`process.stdout.write(${JSON.stringify(text)}, "latin1")`)
/** Starts a child that sleeps, and prints its pid. With `detached`, Node itself does nothing to end it on Windows. */
export const SPAWN_SLEEPER = `const sleeper = require("child_process").spawn(process.execPath, ${JSON.stringify(sleep.slice(1))},
  { stdio: "inherit", detached: process.platform === "win32" })
  console.log(String(sleeper.pid))`

/** Opens a child that is closed when the test ends. A string is a shell script. */
export async function openChild(t, command, options) {
  const child = await open(typeof command === 'string' ? ['sh', '-c', command] : command, options)
  t.teardown(() => child.close().catch(() => {}))
  return child
}

export async function readAll(child) {
  const frames = []
  for await (const frame of child) frames.push(frame.toString())
  return frames
}

export const nextPid = async (child) => Number(await child.next())
