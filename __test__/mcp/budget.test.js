import { readFileSync, statSync } from 'node:fs'
import { crc32 } from 'node:zlib'

import { connect } from '../../dist/index.js'
import { toImages } from '../../dist/tools/images.js'
import { startHeadless } from '../helpers/headless.js'
import { startMcp } from '../helpers/mcp.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

const MB = 1_000_000
/** R code for a function that saves an image which can't be compressed, of 3 MB as a PNG. */
const NOISE = `noise <- function(file, device = png, ...) {
  device(file, 1000, 1000, ...); par(mar = rep(0, 4))
  plot(as.raster(array(runif(3e6), c(1000, 1000, 3))), interpolate = FALSE); invisible(dev.off())
}`

/** Fails the test if a message from the server has more than `bytes`. */
async function startWithin(t, bytes, args, scratch) {
  const mcp = await startMcp(t, args, scratch)
  const deliver = mcp.transport.onmessage
  mcp.transport.onmessage = (message) => {
    const size = Buffer.byteLength(JSON.stringify(message))
    t.true(size <= bytes, `a message has ${size} bytes`)
    deliver(message)
  }
  return mcp
}

/** Reads the format and size from the image's own bytes. */
function describe({ mimeType, data }) {
  const bytes = Buffer.from(data, 'base64')
  if (bytes.toString('latin1', 1, 4) === 'PNG') return [mimeType, 'png', bytes.readUInt32BE(16), bytes.readUInt32BE(20)]
  const frame = bytes.indexOf(Buffer.from([0xff, 0xc0]))
  return [mimeType, 'jpeg', bytes.readUInt16BE(frame + 7), bytes.readUInt16BE(frame + 5)]
}

test('an image of over 2,000 pixels is scaled down, and its file is not', async (t) => {
  const { run, call, scratch } = await startWithin(t, MB)
  const { images, text } = await run(`png("a.png", 2100, 2100, bg = "transparent"); plot(1); dev.off()
    jpeg("b.jpg", 300, 9000); plot(1); dev.off()
    png("c.png", 9000, 1); par(mar = rep(0, 4)); plot(1); dev.off()
    png("d.png", 2000, 2000); plot(1); dev.off()`)
  t.deepEqual(images.map(describe), [
    ['image/png', 'png', 2000, 2000],
    ['image/jpeg', 'jpeg', 67, 2000],
    ['image/png', 'png', 2000, 1],
    ['image/png', 'png', 2000, 2000],
  ])
  t.is(images[3].data, readFileSync(scratch.path('work/d.png'), 'base64'))
  t.is(readFileSync(scratch.path('work/a.png')).readUInt32BE(16), 2100)
  t.true(text.includes(`[${scratch.path('work/a.png')} is 2100 x 2100, and is shown at 2000 x 2000.]`))
  t.notRegex(text, /d\.png is/)

  const drawn = await call('r_eval', { code: 'plot(1)', width: 4000, height: 1000 })
  for (const reply of [drawn, await call('r_transcript')])
    t.deepEqual(describe(reply.images.at(-1)), ['image/png', 'png', 2000, 500])
})

test('heavy images share one budget, and a light one among them stays as it is', async (t) => {
  const { run, call, scratch } = await startWithin(t, MB)
  const { images, plots } = await run(`${NOISE}; x <- 1
    noise("1.png"); noise("2.jpg", jpeg, quality = 100); plot(1); noise("3.png"); noise("4.png")`)
  t.true(statSync(scratch.path('work/1.png')).size > 2.5 * MB)
  t.is(images.length, 5)
  const light = plots.findIndex((path) => !path.startsWith(scratch.cwd))
  t.is(images[light].data, readFileSync(plots[light], 'base64'))
  for (const [mimeType, format, width, height] of images.map(describe))
    t.true(mimeType === `image/${format}` && width === height && width > 200)
  t.is((await call('r_transcript')).images.length, 3)
  t.is((await run('x')).text, '[1] 1')
})

test('an image that is damaged or too large to decode is named, and not sent', async (t) => {
  const { run, scratch } = await startWithin(t, MB)
  await run('png("good.png"); plot(1); dev.off(); jpeg("good.jpg"); plot(1); dev.off()')
  const [png, jpeg] = ['png', 'jpg'].map((ending) => readFileSync(scratch.path(`work/good.${ending}`)))
  const claiming = (width, height) => {
    const bytes = Buffer.from(png)
    bytes.writeUInt32BE(width, 16)
    bytes.writeUInt32BE(height, 20)
    bytes.writeUInt32BE(crc32(bytes.subarray(12, 29)), 29)
    return bytes
  }
  for (const [bytes, reason] of [
    [Buffer.from(png).fill(7, png.length - 300, png.length - 200), 'it is damaged'],
    [claiming(30_000, 30_000), 'it is too large to scale down, at 30000 x 30000'],
    [claiming(1, 50_000_000), 'it is too large to scale down, at 1 x 50000000'],
  ]) {
    const path = scratch.write('work/bad.png', bytes)
    const { text, images } = await run('browseURL("bad.png"); plot(1)')
    t.true(text.includes(`[${path} is not shown, because ${reason}.]`), text)
    t.is(images.length, 1)
  }

  // R sends no file that is cut short, but the owner doesn't rely on that, or on the format that R names.
  const short = [png, jpeg].map((bytes) => ({ path: 'short', format: 'png', data: bytes.subarray(0, -500) }))
  const { images, notes } = await toImages(short)
  t.deepEqual(notes, ['[short is not shown, because it is damaged.]'])
  t.deepEqual(images.map(describe), [['image/jpeg', 'jpeg', 480, 480]])
  t.deepEqual([...Buffer.from(images[0].data, 'base64').subarray(-2)], [0xff, 0xd9])
})

test("another client's SVG plot is not sent as an image", async (t) => {
  const scratch = new Scratch(t)
  const { socket } = await startHeadless(t, [], { scratch })
  const other = await connect({ socket, visible: true })
  await other.eval('plot(1)', { plot: { format: 'svg' } })
  await other.close()
  const { images, text } = await (await startMcp(t, ['--attach'], scratch)).call('r_transcript')
  t.deepEqual(images, [])
  t.regex(text, /svg is not shown, because it is not a PNG or JPEG image/)
})

test('the most output that can be asked for does not end the connection', async (t) => {
  const { run } = await startWithin(t, 8 * MB, ['--max-output-chars', '10000000'])
  t.is((await run('cat(strrep("x", 2e6))')).text.length, 2e6)
  const { text, status, output, truncated } = await run(`${NOISE}; noise("a.png")
    cat("first", rep(strrep("\\u4e2d", 999), 4000), "last", sep = "\\n"); stop("bad")`)
  t.is(status, 'error')
  t.true(text.startsWith('first\n') && output.startsWith('first\n') && text.endsWith('failed]'))
  const whole = readFileSync(/The whole reply is in (\S+)/.exec(text)[1], 'utf8')
  t.true(whole.length > 4e6 && whole.startsWith(JSON.parse(readFileSync(truncated.file, 'utf8')).output))
})

test('the text and the data of every tool are within the budget', async (t) => {
  const { run, call } = await startWithin(t, MB)
  const made = await run('for (i in 1:300) assign(paste0(i, strrep("n", 9000)), i)')
  t.like(made, { status: 'done', isError: false })
  const { count, truncated } = await call('r_objects')
  t.is(count, 301)
  t.is(JSON.parse(readFileSync(truncated.file, 'utf8')).objects.length, 301)

  for (let index = 0; index < 30; index++) await run(`cat(strrep("\\u4e2d", 20000), ${index})`)
  const { entries, cursor } = await call('r_transcript', { since: 0 })
  t.true(entries.at(-1).output.endsWith(' 29') && cursor > 30)
})
