// The size of a reply. Claude's desktop app refuses a result of more than 1 MB, so that is the default budget. Codex
// hangs up past 8 MiB and the SDK's client past 10 MiB, which costs the workspace, so no option raises it that far.
import type { Plot, Widget } from '../api/types.js'
import { attempt } from '../attempt.js'
import type { SpoolFolder } from './spool.js'

/** All sizes here are bytes of JSON. This is the share of all of a reply's images together. */
export const IMAGE_BYTES = 690_000
/** The text's share. The data holds the output twice, so its share is twice the text's, and all that the rest leaves. */
const TEXT_BYTES = { least: 100_000, most: 2_400_000, perCharacter: 5 }
/** When data is cut, an array may keep one item for so many of the characters that a string may keep. */
const CHARACTERS_PER_ITEM = 16

/** The parts of a reply have the shapes that MCP gives them. */
export type TextPart = { type: 'text'; text: string }
export type ImagePart = { type: 'image'; mimeType: string; /** Base64. */ data: string }

/** The files that the code changed. A path is relative to the session's working folder if it is in that folder. */
export interface ReplyFiles {
  made: string[]
  overwritten: string[]
  deleted: string[]
}

export interface ToolResult {
  /** All that is for the model: one text, and then the images. */
  content: [TextPart, ...ImagePart[]]
  isError: boolean
  /** The plots and saved images that the reply tells of, at their full size. */
  plots: Plot[]
  widgets: Widget[]
  files: ReplyFiles
  /** The tool's own fields, such as `status`. docs/mcp.md lists them. */
  data: Record<string, unknown>
}

/** What a tool answers, before it is fitted in the limits. */
export interface ToolReply extends Partial<Pick<ToolResult, 'isError' | 'plots' | 'widgets' | 'files'>> {
  text: string
  data: object
  /** From `toImages`, which keeps them within their share. */
  images?: ImagePart[]
}

export class ReplyBudget {
  readonly #textBytes: number
  readonly #folder: SpoolFolder

  /** `outputChars` is the most output that one piece of code may put in a reply. */
  constructor(outputChars: number, folder: SpoolFolder) {
    const { least, most, perCharacter } = TEXT_BYTES
    this.#textBytes = Math.min(Math.max(outputChars * perCharacter, least), most)
    this.#folder = folder
  }

  toResult({ text, data, images = [], isError = false, plots = [], widgets = [], files }: ToolReply): ToolResult {
    const content: ToolResult['content'] = [{ type: 'text', text: this.#fitText(text) }, ...images]
    files ??= { made: [], overwritten: [], deleted: [] }
    const dataBytes = IMAGE_BYTES + 3 * this.#textBytes - sizeOf(content)
    return { content, isError, plots, widgets, files, data: { ...this.#fitData(data, dataBytes) } }
  }

  #fitText(text: string): string {
    if (sizeOf(text) <= this.#textBytes) return text
    const file = attempt(() => this.#folder.save(text), 'saving a long reply')
    const gap = `\n[... The middle of this reply is left out.${file ? ` The whole reply is in ${file}` : ''} ...]\n`
    return shrink(this.#textBytes, (characters) => cutText(text, characters, gap))
  }

  #fitData(data: object, bytes: number): object {
    if (sizeOf(data) <= bytes) return data
    const file = attempt(() => this.#folder.save(JSON.stringify(data)), "saving a reply's data") ?? null
    return shrink(bytes, (characters) => ({ ...(cutData(data, characters) as object), truncated: { file } }))
  }
}

/** Calls `cut` with ever fewer characters, until what it returns fits in `bytes`. */
function shrink<Value>(bytes: number, cut: (characters: number) => Value): Value {
  for (let characters = bytes; ; characters = Math.floor(characters * 0.7)) {
    const value = cut(characters)
    if (sizeOf(value) <= bytes || characters === 0) return value
  }
}

/** Keeps the shape of the data, and the two ends of each long string and array. */
function cutData(value: unknown, characters: number): unknown {
  if (typeof value === 'string') return cutText(value, characters, '[...]')
  if (typeof value !== 'object' || value === null) return value
  if (!Array.isArray(value))
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, cutData(item, characters)]))
  const half = Math.ceil(characters / CHARACTERS_PER_ITEM / 2)
  return value.toSpliced(half, Math.max(value.length - 2 * half, 0)).map((item) => cutData(item, characters))
}

function cutText(text: string, characters: number, gap: string): string {
  if (text.length <= characters) return text
  const half = Math.floor(characters / 2)
  return (text.slice(0, half) + gap + text.slice(text.length - half)).toWellFormed()
}

function sizeOf(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value))
}
