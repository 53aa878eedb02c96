import { type FileHandle, mkdir, open, writeFile } from 'node:fs/promises'
import { dirname } from 'node:path'

import { ArfError } from '../../protocol/errors.js'
import { describeFailure } from './failure.js'
import type { ScriptResult, Verdict } from './result.js'

/** A report in JUnit's XML, with a test case for each script. */
export class JunitFile {
  /** How much of the end of each script's output it has. */
  static readonly OUTPUT_BYTES = 64 * 1024
  readonly #file: FileHandle
  readonly #path: string
  readonly #startedAt = new Date()

  /** It empties the file at once, so that an earlier run's report can't pass for this one's. */
  static async open(path: string): Promise<JunitFile> {
    const opening = mkdir(dirname(path), { recursive: true }).then(() => open(path, 'w'))
    return new JunitFile(await opening.catch((error: Error) => cannotWrite(path, error)), path)
  }

  private constructor(file: FileHandle, path: string) {
    this.#file = file
    this.#path = path
  }

  async write(results: ScriptResult[]): Promise<void> {
    const count = (...names: Verdict['name'][]) => results.filter(({ verdict }) => names.includes(verdict.name)).length
    const suite = attributes({
      name: 'arf',
      tests: results.length,
      failures: count('failed'),
      errors: 0,
      skipped: count('stopped', 'skipped'),
      time: toSeconds(Date.now() - this.#startedAt.getTime()),
      timestamp: this.#startedAt.toISOString().slice(0, 19),
    })
    const head = `<?xml version="1.0" encoding="UTF-8"?>\n<testsuites>\n<testsuite${suite}>\n`
    await writeFile(this.#file, [head, ...results.map(toTestCase), '</testsuite>\n</testsuites>\n'])
      .finally(() => this.#file.close())
      .catch((error: Error) => cannotWrite(this.#path, error))
  }
}

function toTestCase({ path, verdict, ms, output }: ScriptResult): string {
  const about = attributes({ name: path, classname: path, file: path, time: toSeconds(ms) })
  const printed = output ? `<system-out>${escape(output)}</system-out>` : ''
  return `<testcase${about}>${toElement(path, verdict)}${printed}</testcase>\n`
}

function toElement(path: string, verdict: Verdict): string {
  if (verdict.name === 'passed') return ''
  if (verdict.name !== 'failed')
    return `<skipped${attributes({ message: verdict.name === 'stopped' ? 'It was stopped' : 'It was not run' })}/>`
  const { failure } = verdict
  return `<failure${attributes({ message: failure.headline })}>${escape(describeFailure(path, failure))}</failure>`
}

/** A parser would turn a line break or a tab in an attribute into a space. */
function attributes(values: Record<string, string | number>): string {
  const quote = (value: string | number) => escape(String(value)).replace(/["\n\t]/g, toReference)
  return Object.entries(values)
    .map(([name, value]) => ` ${name}="${quote(value)}"`)
    .join('')
}

/** XML 1.0 can't hold most control characters in any form. */
function escape(text: string): string {
  return text.replace(/[^\t\n\r -\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]/gu, '\uFFFD').replace(/[&<>\r]/g, toReference)
}

function toReference(character: string): string {
  return `&#${character.charCodeAt(0)};`
}

function toSeconds(ms: number): string {
  return (ms / 1000).toFixed(3)
}

function cannotWrite(path: string, { message }: Error): never {
  throw new ArfError('OUTPUT_ERROR', `cannot write ${path}: ${message}`)
}
