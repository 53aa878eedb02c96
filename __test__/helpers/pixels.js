import { inflateSync } from 'node:zlib'

const SAMPLES_BY_COLOR_TYPE = { 2: 3, 3: 1, 6: 4 }

/** Decodes the kinds of PNG image that R and arf write. Returns `width`, `height`, `resolution` and `rgba`. */
export function decodePng(data) {
  const chunks = {}
  for (let at = 8; at < data.length; at += data.readUInt32BE(at) + 12) {
    const name = data.toString('latin1', at + 4, at + 8)
    chunks[name] = Buffer.concat([
      chunks[name] ?? Buffer.alloc(0),
      data.subarray(at + 8, at + 8 + data.readUInt32BE(at)),
    ])
  }
  const [width, height] = [chunks.IHDR.readUInt32BE(0), chunks.IHDR.readUInt32BE(4)]
  const step = SAMPLES_BY_COLOR_TYPE[chunks.IHDR[9]]
  const samples = unfilter(inflateSync(chunks.IDAT), width * step, step)
  const rgba = Buffer.alloc(width * height * 4, 255)
  for (let pixel = 0; pixel < width * height; pixel++) {
    const [source, at] = step === 1 ? [chunks.PLTE, samples[pixel] * 3] : [samples, pixel * step]
    for (let channel = 0; channel < Math.max(step, 3); channel++) rgba[pixel * 4 + channel] = source[at + channel]
    if (step === 1) rgba[pixel * 4 + 3] = chunks.tRNS?.[samples[pixel]] ?? 255
  }
  return { width, height, resolution: chunks.pHYs && Math.round(chunks.pHYs.readUInt32BE(0) * 0.0254), rgba }
}

function unfilter(rows, length, step) {
  const samples = Buffer.alloc((rows.length / (length + 1)) * length)
  for (let from = 0, to = 0; from < rows.length;) {
    const filter = rows[from++]
    for (let column = 0; column < length; column++, to++) {
      const [left, up] = [column < step ? 0 : samples[to - step], to < length ? 0 : samples[to - length]]
      const corner = column < step || to < length ? 0 : samples[to - length - step]
      samples[to] = rows[from++] + predict(filter, left, up, corner)
    }
  }
  return samples
}

function predict(filter, left, up, corner) {
  if (filter < 3) return filter === 0 ? 0 : filter === 1 ? left : up
  if (filter === 3) return (left + up) >> 1
  const [fromLeft, fromUp, fromCorner] = [
    Math.abs(up - corner),
    Math.abs(left - corner),
    Math.abs(left + up - 2 * corner),
  ]
  return fromLeft <= fromUp && fromLeft <= fromCorner ? left : fromUp <= fromCorner ? up : corner
}

/** Counts the pixels that differ. Where one is translucent, its colour may be rounded either way. */
export function countDifferences({ rgba: a }, { rgba: b }) {
  let count = 0
  for (let at = 0; at < a.length; at += 4) {
    const alpha = a[at + 3]
    const gap = Math.max(Math.abs(a[at] - b[at]), Math.abs(a[at + 1] - b[at + 1]), Math.abs(a[at + 2] - b[at + 2]))
    if (alpha !== b[at + 3] || (alpha > 0 && gap > (alpha === 255 ? 0 : 1))) count++
  }
  return count
}

/** Asserts that the session's image of the code has the pixels that `png()` gives it, and is not much larger. */
export async function assertDrawnAsByPng(t, r, code, plot = { width: 421, height: 380, resolution: 60 }) {
  const { plots } = await r.eval(`graphics.off(); ${code}`, { plot })
  const open = `png(tempfile(fileext = ".png"), ${plot.width}, ${plot.height}, res = ${plot.resolution})`
  const { plots: saved } = await r.eval(`${open}; ${code}; dev.off()`, { plot: { ...plot, saved: true } })
  t.deepEqual([plots.length, saved.length], [1, 1], code)
  const [ours, expected] = [decodePng(plots[0].data), decodePng(saved[0].data)]
  t.like(ours, plot, code)
  t.is(countDifferences(ours, expected), 0, code)
  t.true(plots[0].data.length < 1.5 * saved[0].data.length + 2000, code)
}
