// The size of a reply. Claude's desktop app refuses a result of more than 1 MB, so that is the default budget. Codex
// hangs up past 8 MiB and the SDK's client past 10 MiB, which costs the workspace, so no option raises it that far.
import type { CallToolResult, ImageContent } from '@modelcontextprotocol/server'

import { attempt } from '../attempt.js'
import type { SpoolFolder } from './spool.js'

const META_KEY = 'arf/result'
/** All sizes here are bytes of JSON. This is the share of all of a reply's images together. */
export const IMAGE_BYTES = 690_000
/** The text's share. The data holds the output twice, so its share is twice the text's, and all that the rest leaves. */
const TEXT_BYTES = { least: 100_000, most: 2_400_000, perCharacter: 5 }
/** When data is cut, an array may keep one item for so many of the characters that a string may keep. */
const CHARACTERS_PER_ITEM = 16

/** What a tool answers. The text and the images are for the model, and the data is for programs. */
export interface ToolReply {
  text: string
  data: object
  /** From `toImages`, which keeps them within their share. */
  images?: ImageContent[]
  isError?: boolean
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

  /** The data must not go in `structuredContent`: a client that finds any there gives its model that alone. */
  toResult({ text, data, images = [], isError }: ToolReply): CallToolResult {
    const content: CallToolResult['content'] = [{ type: 'text', text: this.#fitText(text) }, ...images]
    const dataBytes = IMAGE_BYTES + 3 * this.#textBytes - sizeOf(content)
    return { content, _meta: { [META_KEY]: this.#fitData(data, dataBytes) }, isError }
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
