import assert from 'node:assert/strict'
import { createInterface } from 'node:readline'
import { spawn } from 'node:child_process'

import { open } from 'arf/subprocess'

import { alternate, time } from '../measure.js'
import { startRserve } from '../peers/rserve.js'

const FLOOD = 'line <- strrep("x", 999); for (i in 1:50000) cat(line, "\\n", sep = "")'
const LINES = 'for (i in 1:200000) cat("line", i, "\\n")'
const WORK =
  'local({ fib <- function(n) if (n < 2) n else fib(n - 1) + fib(n - 2); fib(27); x <- 0; for (i in 1:1e7) x <- x + sqrt(i); set.seed(1); sort(runif(1e6)); paste(1:2e5, "a") })'
const DOUBLES = 10_000_000
const SEQUENCE = ['seq', '1000000000000', '1000001000000']

/** R times the work itself, so that neither side's start-up counts. */
const timedInR = (code) =>
  `start <- Sys.time(); ${code} -> result; cat(1000 * as.numeric(Sys.time() - start, units = "secs"), "\\n")`

export default [
  {
    id: 'flood',
    work: '50 MB from `cat()`',
    peer: 'Rscript into a pipe',
    reach: 1,
    async run(rig) {
      const r = await rig.session()
      const ours = () => time(async () => assert.equal((await r.eval(FLOOD)).stdout.length, 5e7))
      return alternate([ours, () => time(async () => assert.equal(await rig.run('Rscript', ['-e', FLOOD]), 5e7))], {
        rounds: 7,
      })
    },
  },
  {
    id: 'lines',
    work: '200,000 `cat()` lines',
    peer: 'Rserve',
    reach: 1.1,
    async run(rig) {
      const [r, rserve] = [await rig.session(), await (await startRserve(rig))()]
      const texts = [async () => (await r.eval(LINES)).stdout, () => rserve.text(LINES)]
      return alternate(
        texts.map((text) => () => time(async () => assert.ok((await text()).endsWith('line 200000 \n')))),
        { rounds: 7 },
      )
    },
  },
  ...['get', 'set'].map((way) => ({
    id: way,
    work: `10 million doubles, \`${way}\``,
    peer: 'Rserve',
    reach: 0.5,
    async run(rig) {
      const [r, rserve] = [await rig.session(), await (await startRserve(rig))()]
      const values = new Float64Array(DOUBLES).map(Math.random)
      const setters = [() => r.set('x', values), () => rserve.setDoubles('x', values)]
      for (const set of setters) await set()
      const getters = [() => r.get('x'), () => rserve.getDoubles('x')].map(
        (get) => async () => assert.equal((await get()).at(-1), values.at(-1)),
      )
      return alternate(
        (way === 'get' ? getters : setters).map((move) => () => time(move)),
        { rounds: 15 },
      )
    },
  })),
  {
    id: 'cpu',
    work: 'CPU-bound R code',
    peer: 'Rscript',
    reach: 1.02,
    run(rig) {
      const ours = async () => {
        const r = await rig.session()
        return Number((await r.eval(timedInR(WORK)).finally(() => r.close())).stdout)
      }
      return alternate(
        [
          ours,
          () =>
            rig
              .spawn('Rscript', ['-e', timedInR(WORK)])
              .nextLine()
              .then(Number),
        ],
        { rounds: 11 },
      )
    },
  },
  {
    id: 'echo',
    work: '`arf/subprocess`, a line echoed',
    peer: '`child_process` with `readline`',
    reach: 1.2,
    async run(rig) {
      const [ours, theirs] = [await open(['cat']), rig.spawn('cat', [])]
      rig.atEnd(() => ours.close())
      const line = '{"jsonrpc":"2.0","id":1,"method":"ping"}\n'
      const echoes = [
        async () => (await ours.write(line), String(await ours.next())),
        () => (theirs.stdin.write(line), theirs.nextLine()),
      ]
      return alternate(
        echoes.map((echo) => () => time(echo)),
        { rounds: 20, batch: 1000 },
      )
    },
  },
  {
    id: 'throughput',
    work: '`arf/subprocess`, a million lines',
    peer: '`child_process` with `readline`',
    reach: 1.2,
    run() {
      const sources = [() => open(SEQUENCE), () => createInterface(spawn(SEQUENCE[0], SEQUENCE.slice(1)).stdout)]
      const count = async (source) => {
        let characters = 0
        for await (const line of await source()) characters += line.length
        assert.equal(characters, 13 * 1_000_001)
      }
      return alternate(
        sources.map((source) => () => time(() => count(source))),
        { rounds: 7 },
      )
    },
  },
]
