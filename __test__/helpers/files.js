import { lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs'
import { join } from 'node:path'

import { startSession } from 'arf'

import { WAIT_FOR_GO } from './mcp.js'
import { Scratch } from './scratch.js'
import { placedIn } from './sessions.js'
import { waitFor } from './wait.js'

/** A session that can undo files, in a project that starts with these. `read` and `write` act as the person. */
export async function startWithFiles(t, files = {}, options = {}) {
  const scratch = new Scratch(t)
  const write = (path, content) => scratch.write(`work/${path}`, content)
  for (const [path, content] of Object.entries(files)) write(path, content)
  const r = await startSession({ ...placedIn(scratch), sandbox: true, recover: true, ...options })
  t.teardown(() => r.close())
  const read = (path) => (scratch.has('work', path) ? readFileSync(scratch.path('work', path), 'utf8') : null)
  return { r, scratch, read, write }
}

/** All that an undo must put back, by path. A folder's time is not among that. */
export function snapshot(root, folder = '', tree = {}) {
  for (const name of readdirSync(join(root, folder))) {
    const [path, place] = [join(folder, name), join(root, folder, name)]
    const status = lstatSync(place, { bigint: true })
    const mode = status.mode.toString(8)
    if (status.isDirectory()) snapshot(root, path, Object.assign(tree, { [path]: mode }))
    else if (status.isSymbolicLink()) tree[path] = `-> ${readlinkSync(place)}`
    else tree[path] = `${mode} ${status.mtimeNs} ${status.isFile() ? readFileSync(place, 'latin1') : ''}`
  }
  return tree
}

/** The result of an undo that did this and no more. */
export function only(lists) {
  return { restored: [], removed: [], changedSince: [], notKept: [], failed: [], incomplete: false, ...lists }
}

/** The stores of replaced files that are in a folder. */
export function storesIn(folder) {
  return readdirSync(folder).flatMap((name) => (name.startsWith('.arf-undo-') ? join(folder, name) : []))
}

/** Runs `before` and `after` as one step, and `act` between the two. The two sides signal with `ready` and `go`. */
export async function during(run, scratch, before, act, after = '') {
  const code = `${before}\ninvisible(file.create("ready")); ${WAIT_FOR_GO}; unlink(c("ready", "go")); ${after}`
  const running = run(code)
  await waitFor(() => scratch.has('work/ready'))
  await act()
  scratch.write('work/go', '')
  return running
}

/** `go` is the person's file, which the step deleted. */
export const withoutGo = (files) => ({ ...files, restored: files.restored.filter((path) => path !== 'go') })
