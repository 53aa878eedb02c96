import { open } from 'arf/subprocess'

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
