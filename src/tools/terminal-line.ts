import { eastAsianWidth } from 'get-east-asian-width'

import { REDRAW } from '../workspace/output/text.js'

/** A longer line wraps, as on a terminal, and its start is then out of reach. R's widest console has 10,000 columns. */
const COLUMNS = 16_384
/** The cursor stops here unless the text goes further, so that a short escape can't make a long line of spaces. */
const RIGHT_EDGE = 500
/** The most code units in a cell. Further combining marks take cells of their own, which keeps memory bounded. */
const LONGEST_CELL = 16
/** A carriage return before a newline changes nothing, so Windows text needs no redrawing. */
const CONTROL = new RegExp(`\\r(?!\\n)|\\x08|${REDRAW.source}`, 'g')
const ZERO_WIDTH = /[\p{Mn}\p{Me}\p{Cf}]/u
/** Fills the second cell of a wide character. */
const SECOND_HALF = ''

/**
 * The line that a terminal's cursor is on. It applies carriage returns, backspaces and the escapes that move along a
 * line or erase it, and passes text on once nothing can change it any more. A tab is kept, and counts as one column.
 */
export class TerminalLine {
  #cells: string[] = []
  #column = 0
  /** The cells before this one are known to be blank, so erasing them over and over costs nothing. */
  #firstNonBlank = 0
  /** Text that follows the cells, with the cursor after it. Most lines are never redrawn, so it is split only on need. */
  #appended = ''
  #isRedrawn = false
  /** How much of `text` `takeNews` has returned, and hasn't been redrawn since. */
  #taken = 0

  /** Without the spaces that a progress bar writes to wipe its last frame. */
  get text(): string {
    const text = this.#cells.join('') + this.#appended
    return this.#isRedrawn ? text.trimEnd() : text
  }

  /** Returns the text that this has made final. */
  write(text: string): string {
    let final = ''
    let start = 0
    for (const { 0: control, 1: count, 2: command, index } of text.matchAll(CONTROL)) {
      final += this.#print(text.slice(start, index))
      final += this.#splitAppended()
      this.#apply(command ?? control, Number(count ?? 1))
      start = index + control.length
    }
    return final + this.#print(text.slice(start))
  }

  /** Returns what was added to the line since the last call, or all of it if it was redrawn. The line stays open. */
  takeNews(): string {
    const { text } = this
    const news = text.slice(this.#taken)
    this.#taken = text.length
    return news
  }

  /** Returns the last news of this line, and starts another. */
  end(): string {
    const news = this.takeNews()
    this.#cells = []
    this.#appended = ''
    this.#column = this.#firstNonBlank = this.#taken = 0
    this.#isRedrawn = false
    return news
  }

  #print(text: string): string {
    if (!text.includes('\n')) return this.#printWithinLine(text)
    const lines = text.replaceAll('\r\n', '\n')
    const [first, last] = [lines.indexOf('\n'), lines.lastIndexOf('\n')]
    const finished = this.#printWithinLine(lines.slice(0, first)) + this.end() + lines.slice(first, last + 1)
    return finished + this.#printWithinLine(lines.slice(last + 1))
  }

  #printWithinLine(text: string): string {
    if (this.#column !== this.#cells.length) return this.#draw(text)
    this.#appended += text
    return this.#appended.length > COLUMNS ? this.end() : ''
  }

  #splitAppended(): string {
    const appended = this.#appended
    this.#appended = ''
    return this.#draw(appended)
  }

  /** Writes at the cursor. Returns the rows that wrapping has made final. */
  #draw(text: string): string {
    let final = ''
    for (const character of text) {
      const width = widthOf(character)
      if (width === 0 && this.#combine(character)) continue
      if (this.#column >= COLUMNS) final += this.end()
      const cells = this.#cells
      const column = this.#column
      if (column < cells.length) this.#blank(column, column + (width || 1))
      while (cells.length < column) cells.push(' ')
      this.#firstNonBlank = Math.min(this.#firstNonBlank, column)
      cells[this.#column++] = character
      if (width === 2) cells[this.#column++] = SECOND_HALF
    }
    return final
  }

  /** Adds a combining mark to the character before the cursor, and returns whether it could. */
  #combine(mark: string): boolean {
    const column = this.#column - (this.#cells[this.#column - 1] === SECOND_HALF ? 2 : 1)
    const cell = this.#cells[column]
    if (cell === undefined || cell.length >= LONGEST_CELL) return false
    this.#cells[column] = cell + mark
    this.#firstNonBlank = Math.min(this.#firstNonBlank, column)
    if (this.#column < this.#cells.length) this.#noteRedraw()
    return true
  }

  #apply(command: string, count: number): void {
    if (command === '\r') this.#moveTo(0)
    else if (command === 'G') this.#moveTo(count - 1)
    else if (command === 'C') this.#moveTo(this.#column + (count || 1))
    else if (command === 'D' || command === '\b') this.#moveTo(this.#column - (count || 1))
    else if (count === 0) this.#eraseFrom(this.#column)
    else if (count === 1) this.#eraseThrough(this.#column)
    else if (count === 2) this.#eraseFrom(0)
  }

  #moveTo(column: number): void {
    this.#column = Math.max(0, Math.min(column, Math.max(this.#cells.length, RIGHT_EDGE)))
  }

  #eraseFrom(column: number): void {
    if (column >= this.#cells.length) return
    this.#blank(column, column + 1)
    this.#cells.length = column
    this.#moveTo(this.#column)
  }

  #eraseThrough(column: number): void {
    if (column < this.#firstNonBlank) return
    this.#blank(this.#firstNonBlank, column + 1)
    this.#firstNonBlank = column + 1
  }

  /** A wide character that loses one half loses the other too. */
  #blank(start: number, end: number): void {
    const cells = this.#cells
    cells.fill(' ', cells[start] === SECOND_HALF ? start - 1 : start, cells[end] === SECOND_HALF ? end + 1 : end)
    this.#noteRedraw()
  }

  #noteRedraw(): void {
    this.#isRedrawn = true
    this.#taken = 0
  }
}

function widthOf(character: string): number {
  if (character < '\x80') return 1
  return ZERO_WIDTH.test(character) ? 0 : eastAsianWidth(character.codePointAt(0) ?? 0)
}
