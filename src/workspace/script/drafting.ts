// Turning a lineage into the statements that a script is chosen from.
import { join, relative, sep } from 'node:path'

import { stringField, vectorOf } from '../../data/r-object.js'
import { Serialized } from '../../data/serialize.js'
import { isWithin } from '../../sandbox/paths.js'
import { maskWithoutBlocking } from '../../secrets/background.js'
import type { ChosenSeed } from '../../worker/messages.js'
import type { Entry, Run } from '../lineage/entry.js'
import { sendingFields } from '../operations/named-data.js'
import { type Call, isTrue } from './helper-calls.js'
import { splitCode } from './splitting.js'
import { addedStatement, type Statement, toSymbol } from './statement.js'

export const SEED = '.Random.seed'

const SET_ASIDE = '# The next lines ran in a branch, so what they overwrite is put back after them.\n'

export interface Draft {
  /** In these, a variable from a branch is made by the branch's code. */
  statements: Statement[]
  /** In these, such a variable is data. */
  withMergedData: Statement[]
  /** Sentences on what no statement stands for, which may be why a script gives another result. */
  gaps: string[]
}

export interface DraftSetting {
  /** Reaches the session's R, or a copy of it. */
  call: Call
  project: string
  variables: string[]
  /** Where files of data are written for now, and the folder that the script reads them from. */
  exchange: string
  dataFolder: string
}

type DataEntry = Extract<Entry, { kind: 'set' | 'call' }>
type CopyEntry = Extract<Entry, { kind: 'copy' }>

export class Drafter {
  readonly #setting: DraftSetting
  readonly #gaps = new Set<string>()
  readonly #fileNames = new Set<string>()
  #lastGroup = 0

  constructor(setting: DraftSetting) {
    this.#setting = setting
  }

  async draft(entries: Entry[]): Promise<Draft> {
    const { blocks, withMergedData } = await this.#draftAll(entries, false)
    const statements = blocks.flat()
    const unexplained: Statement[] = []
    if (entries.some(({ kind }) => kind === 'unknown')) {
      this.#gaps.add('The earliest steps of this workspace are not known.')
      const assigned = new Set(statements.flatMap(({ assigns }) => assigns))
      for (const name of this.#setting.variables.filter((each) => !assigned.has(each)))
        unexplained.push(...(await this.#asItIsNow(name, 'the code that made it is not known')))
    }
    return {
      statements: [...unexplained, ...statements],
      withMergedData: [...unexplained, ...withMergedData],
      gaps: [...this.#gaps],
    }
  }

  /** There is a block for the start and one for each entry. A branch's code joins the block after which it was forked. */
  async #draftAll(entries: Entry[], isAside: boolean) {
    const blocks: Statement[][] = [[]]
    const withMergedData: Statement[] = []
    let folder = isAside ? undefined : this.#setting.project
    // A seed is offered to one request after another, until one draws from it.
    const lastOffers = new Map(
      entries.flatMap((entry) => ('at' in entry ? (entry.seeds ?? []) : []).map((offer) => [offer.seed, offer])),
    )
    const isLastOffer = (offer: ChosenSeed) => lastOffers.get(offer.seed) === offer
    for (const given of entries) {
      const entry = 'at' in given ? { ...given, seeds: given.seeds?.filter(isLastOffer) } : given
      if (entry.kind === 'copy') {
        blocks.push(await this.#inline(entry, blocks))
        for (const name of isAside ? [] : entry.names)
          withMergedData.push(...(await this.#asItIsNow(name, 'it was copied from another R')))
        continue
      }
      const block = await this.#draftOne(entry, ++this.#lastGroup)
      if ('folder' in entry) {
        block.unshift(...this.#move(folder, entry.folder))
        folder = entry.kind === 'code' && entry.code.includes('setwd') ? undefined : entry.folder
      }
      blocks.push(block)
      withMergedData.push(...block)
    }
    return { blocks, withMergedData }
  }

  async #draftOne(entry: Exclude<Entry, CopyEntry>, group: number): Promise<Statement[]> {
    if (entry.kind === 'unknown') return []
    if (entry.kind === 'seed') return [seeding(entry.seed, group)]
    if (entry.stop?.reason === 'interrupted') this.#gaps.add('Code that was interrupted is left out.')
    if (entry.wasAnswered) this.#gaps.add('Answers to prompts are not kept.')
    if (entry.kind !== 'code') return entry.stop ? [] : this.#draftData(entry, group)

    const { stop, made = [] } = entry
    const pieces = await splitCode(this.#setting.call, entry.code)
    const count = stop ? stop.statement + (stop.reason === 'failed' ? 1 : 0) : pieces.length
    return pieces
      .slice(0, count)
      .flatMap((piece, at) => [
        ...seedsBefore(entry, at, group),
        { ...piece, group, made, isOwn: true, ...(at === stop?.statement && { hasFailed: true as const }) },
      ])
  }

  async #draftData(entry: DataEntry, group: number): Promise<Statement[]> {
    const { kind, name, data, made = [] } = entry
    if (!data && kind === 'set') return this.#asItIsNow(name, 'the data that it was set to was too large to keep')
    if (!data) {
      this.#gaps.add(`A call of ${toSymbol(name)} is left out, since its arguments were too large to keep.`)
      return []
    }
    const refs = vectorOf('integer', kind === 'call' ? entry.refs.map((place) => place + 1) : [])
    const written = await this.#writeAsCode(kind, name, { refs, ...sendingFields(new Serialized([data])) })
    return [...seedsBefore(entry, 0, group), { ...written, made, isOwn: true }]
  }

  async #asItIsNow(name: string, why: string): Promise<Statement[]> {
    if (!this.#setting.variables.includes(name)) {
      this.#gaps.add(`The script can't make ${toSymbol(name)}, since ${why}.`)
      return []
    }
    const note = `The script has ${toSymbol(name)} as data, with the value that it has now, since ${why}.`
    return [{ ...(await this.#writeAsCode('set', name, {})), note }]
  }

  async #writeAsCode(kind: DataEntry['kind'], name: string, fields: Parameters<Call>[1]): Promise<Statement> {
    const { call, exchange, dataFolder } = this.#setting
    const stem = name.replace(/[^\w-]+/g, '_').slice(0, 60)
    let file = `${stem}.rds`
    for (let count = 2; this.#fileNames.has(file.toLowerCase()); count++) file = `${stem}-${count}.rds`
    const data = { source: join(exchange, file), shown: `${dataFolder}/${file}` }
    const written = await call('write_as_code', { kind, name, path: data.source, shown: data.shown, ...fields })
    const hasFile = isTrue(written, 'has_file')
    if (hasFile) this.#fileNames.add(file.toLowerCase())
    return addedStatement(await maskWithoutBlocking(stringField(written, 'code')), this.#lastGroup, {
      assigns: kind === 'set' ? [name] : [],
      ...(hasFile && { data }),
    })
  }

  /**
   * Puts the other R's code at the place where that R was forked, and returns the statements for the place of the copy.
   * The two now share one workspace, so whatever that code would overwrite is set aside, and put back after it.
   */
  async #inline({ names, back, entries }: CopyEntry, blocks: Statement[][]): Promise<Statement[]> {
    const fork = Math.max(0, blocks.length - 1 - back)
    const own = (await this.#draftAll(entries, true)).blocks.flat()
    const [first = 0, last = 0] = [own[0]?.group, own.at(-1)?.group]
    const since = blocks.slice(fork + 1).flat()
    const delayed = names.filter((name) => since.some(({ code }) => code.includes(name)))
    const overwritten = [...new Set([SEED, ...own.flatMap(({ assigns }) => assigns)])]
    const hidden = (prefix: string, name: string) => `.${prefix}${first}_${name}`
    const assign = (to: string, from: string, group: number, fields?: Partial<Statement>) =>
      addedStatement(`${toSymbol(to)} <- ${toSymbol(from)}`, group, { assigns: [to], ...fields })
    const setAside = overwritten
      .filter((name) => !names.includes(name) || delayed.includes(name))
      .map((name) => ({ name, savedBy: assign(hidden('main', name), name, first, { above: SET_ASIDE }) }))
    const aside = [
      ...setAside.map(({ savedBy }) => savedBy),
      ...own,
      ...delayed.map((name) => assign(hidden('branch', name), name, last)),
      ...setAside.map((restores) => assign(restores.name, hidden('main', restores.name), last, { restores })),
    ]
    for (const statement of aside) statement.isAside = true
    blocks[fork] = [...(blocks[fork] ?? []), ...aside]
    const group = ++this.#lastGroup
    return delayed.map((name) => assign(name, hidden('branch', name), group, { isAside: true }))
  }

  /** The working folder can change with no code to show for it, as by the console's `:cd`. */
  #move(from: string | undefined, to: string): Statement[] {
    const { project } = this.#setting
    if (from === undefined || from === to || !isWithin(from, project) || !isWithin(to, project)) return []
    return [addedStatement(`setwd(${JSON.stringify(relative(from, to).replaceAll(sep, '/'))})`, this.#lastGroup)]
  }
}

function seedsBefore({ seeds = [] }: Run, at: number, group: number): Statement[] {
  return seeds.filter(({ statement }) => statement === at).map(({ seed }) => seeding(seed, group))
}

function seeding(seed: number, group: number): Statement {
  return addedStatement(`set.seed(${seed})`, group, { callee: 'set.seed' })
}
