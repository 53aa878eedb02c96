// The images of a reply. A model's service that refuses one image refuses every later turn of the conversation too,
// so each is decoded first, and its format and size are taken from its bytes and not from what R says of them.
import { addon } from '../native/addon.js'
import type { FittedImage, ImageSize } from '../native/binding.js'
import type { ReportedPlot } from './job.js'
import { IMAGE_BYTES, type ImagePart } from './reply.js'

/** Claude's API refuses a longer side once a conversation has many images. */
const LONGEST_SIDE = 2000

/** Images are decoded one at a time, even for calls that are made at once, since one can take hundreds of megabytes. */
let decoding: Promise<unknown> = Promise.resolve()

/** Each of the `notes` is a line on a plot that was scaled down or left out. */
export async function toImages(plots: ReportedPlot[]): Promise<{ images: ImagePart[]; notes: string[] }> {
  const outcomes = new Map<ReportedPlot, FittedImage | Error>()
  // Base64 takes four bytes for every three.
  let bytesLeft = (IMAGE_BYTES * 3) / 4
  // The smallest go first, so that the larger ones can use what those leave of their shares.
  for (const plot of plots.toSorted((a, b) => (a.data?.length ?? 0) - (b.data?.length ?? 0))) {
    const outcome = await fit(plot, Math.floor(bytesLeft / (plots.length - outcomes.size)))
    if (!(outcome instanceof Error)) bytesLeft -= outcome.data.length
    outcomes.set(plot, outcome)
  }

  const images: ImagePart[] = []
  const notes: string[] = []
  for (const plot of plots) {
    const outcome = outcomes.get(plot) as FittedImage | Error
    if (outcome instanceof Error) {
      notes.push(`[${plot.path} is not shown, because ${outcome.message}.]`)
      continue
    }
    images.push({ type: 'image', mimeType: outcome.mimeType, data: outcome.data.toString('base64') })
    const [shown, original] = [showSize(outcome.size), showSize(outcome.originalSize)]
    if (shown !== original) notes.push(`[${plot.path} is ${original}, and is shown at ${shown}.]`)
  }
  return { images, notes }
}

function fit({ data = Buffer.alloc(0) }: ReportedPlot, bytes: number): Promise<FittedImage | Error> {
  const outcome = decoding
    .then(() => addon().fitImage(data, { pixels: LONGEST_SIDE, bytes }))
    .catch((error: Error) => error)
  decoding = outcome
  return outcome
}

function showSize({ width, height }: ImageSize): string {
  return `${width} x ${height}`
}
