// Whatever steps do to a tree of files, each undo and redo must leave it as it was at that moment.
import assert from 'node:assert/strict'

import fc from 'fast-check'

import { snapshot, startWithFiles } from '../helpers/files.js'
import { test } from '../helpers/test.js'

const SEED = Number(process.env.ARF_TEST_SEED ?? 25)
const RUNS = Number(process.env.ARF_TEST_RUNS ?? 10)

/** `old(n)` is one of the entries that there are. `any(n)` is a name in one of the folders, and there are few names. */
const HELPERS = `nth <- function(choices, n) choices[n %% length(choices) + 1]
  old <- function(n) nth(c("a", dir(recursive = TRUE, include.dirs = TRUE)), n)
  any <- function(n) file.path(nth(list.dirs(), n %/% 4), nth(letters[1:4], n))
  put <- function(n, to) { writeBin(as.raw(n %% 256), to); flush(to) }`
const OPERATIONS = [
  (n) => `cat(${n}, file = any(${n}))`,
  (n) => `writeBin(as.raw(rep(${n % 256}, 2^20)), old(${n}))`,
  (n) => `cat(${n}, file = old(${n}), append = TRUE)`,
  (n) => `local({ file <- file(old(${n}), "r+b"); put(${n}, file); close(file) })`,
  (n) => `unlink(old(${n}), recursive = TRUE)`,
  (n, m) => `file.rename(old(${n}), any(${m}))`,
  (n, m) => `file.rename(old(${n}), old(${m}))`,
  (n, m) => `file.copy(old(${n}), any(${m}), overwrite = TRUE, copy.date = TRUE)`,
  (n) => `dir.create(any(${n}))`,
  // No folder has this name, so that no listing goes round in a circle.
  (n) => `file.symlink("target", any(${n}))`,
  (n, m) => `Sys.chmod(old(${n}), "7${m % 8}0")`,
  (n, m) => `Sys.setFileTime(old(${n}), ${1e9 + m})`,
]
/** These are tried apart, since a write through a descriptor whose own name has been removed can't be traced to another name. */
const EXTRAS = {
  'hard links': [(n, m) => `file.link(old(${n}), any(${m}))`],
  'open files': [
    (n, m) => `{ try(close(held)); held <- file(old(${n}), "${['ab', 'wb', 'r+b'][m % 3]}") }`,
    (n) => `put(${n}, held)`,
    (n) => `if (summary(held)$mode != "ab") { seek(held, ${n % 3}, rw = "write"); truncate(held) }`,
  ],
}

function stepsOf(operations) {
  const number = fc.noBias(fc.nat(999))
  const operation = fc
    .tuple(fc.noBias(fc.constantFrom(...operations)), number, number)
    .map(([write, n, m]) => `try(${write(n, m)})`)
  return fc.array(fc.array(operation, { minLength: 1, maxLength: 40, size: 'max' }), { minLength: 1, maxLength: 3 })
}

const FRESH_TREE = `${HELPERS}
  closeAllConnections(); unlink(dir(), recursive = TRUE); dir.create("d/d", recursive = TRUE)
  for (name in c("a", "b", "d/a", "d/d/a")) cat(name, file = name)`

for (const [kind, extras] of Object.entries(EXTRAS))
  test(`undo and redo put back a tree with ${kind}, whatever was done to it`, async (t) => {
    const { r, scratch } = await startWithFiles(t)
    const look = () =>
      Object.entries(snapshot(scratch.cwd)).map(([name, about]) => [name, about.slice(0, 60), about.length])
    const property = fc.asyncProperty(
      stepsOf([...OPERATIONS, ...extras, ...extras]),
      fc.nat(),
      async (script, choice) => {
        await r.eval(FRESH_TREE)
        const trees = [look()]
        for (const operations of script) {
          await r.eval(operations.join('\n'))
          trees.push(look())
        }
        const check = ({ files }, moment) => {
          assert.deepEqual([files.changedSince, files.notKept, files.failed], [[], [], []])
          assert.deepEqual(look(), trees[moment])
        }
        const count = 1 + (choice % script.length)
        check(await r.undo({ steps: count, files: true }), script.length - count)
        check(await r.redo(), script.length)
        for (let moment = script.length - 1; moment >= 0; moment--) check(await r.undo({ files: true }), moment)
        check(await r.redo(), 1)
      },
    )
    await t.notThrowsAsync(
      fc.assert(property, { seed: SEED, numRuns: RUNS, includeErrorInReport: true, endOnFailure: true }),
    )
  })
