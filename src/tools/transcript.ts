import type { Transcript, TranscriptEntry } from '../api/types.js'
import { toImages } from './images.js'
import type { ToolReply } from './reply.js'
import { joinLines } from './report.js'
import { TerminalLine } from './terminal-line.js'

export const RECENT_ENTRIES = 20
const MOST_IMAGES = 3
/** The model most often wants the last command, so that one's output is cut less. */
const LAST_CHARACTERS = 6000
const EARLIER_CHARACTERS = 1000

/** `fit` cuts the whole text to the size of a reply. */
export async function presentTranscript(transcript: Transcript, fit: (text: string) => string): Promise<ToolReply> {
  const { entries, cursor, prompt } = transcript
  const texts = entries.map((entry) => describe(entry, entry === entries.at(-1) ? LAST_CHARACTERS : EARLIER_CHARACTERS))
  const { images, notes: imageNotes } = await toImages(entries.flatMap(({ plots }) => plots).slice(-MOST_IMAGES))
  const notes = [
    prompt !== null && `R is waiting at the prompt ${JSON.stringify(prompt)}.`,
    images.length > 0 && `The ${images.length === 1 ? 'image is the last plot' : 'images are the last plots'}.`,
    `For what comes next, pass since: ${cursor}.`,
  ]
  const text = joinLines([
    fit(joinLines(texts)) || '[No commands.]',
    ...imageNotes,
    `[${notes.filter(Boolean).join(' ')}]`,
  ])
  const listed = entries.map((entry) => ({ ...entry, plots: entry.plots.map(({ path }) => path) }))
  return { text, data: { ...transcript, entries: listed }, images }
}

function describe(entry: TranscriptEntry, characters: number): string {
  const { by, client, command, status, error, plots, missing_plots: missing } = entry
  const line = new TerminalLine()
  const output = line.write(entry.output) + line.end()
  const drawn = plots.length + missing
  const notes = [
    (status === 'running' || status === 'interrupted') && status,
    error !== null && (output.includes(error) ? 'error' : `error: ${shorten(error, characters)}`),
    drawn > 0 && `${drawn} plot${drawn > 1 ? 's' : ''}`,
  ].filter(Boolean)
  const who = client === null ? by : `client ${JSON.stringify(client)}`
  return joinLines([
    `[${who}] ${shorten(command, characters)}\n`,
    shorten(output, characters),
    notes.length > 0 ? `[${notes.join('; ')}]` : '',
  ])
}

function shorten(text: string, characters: number): string {
  if (text.length <= characters) return text
  return `${text.slice(0, characters / 2)}\n[...]\n${text.slice(-characters / 2)}`.toWellFormed()
}
