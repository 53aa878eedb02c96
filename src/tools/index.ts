// The entry `arf/tools`: a model's tools for any agent framework, over a session that the host program has.
import * as z from 'zod'

import { Session } from '../api/session.js'
import { ignoring } from '../debug.js'
import { ArfError } from '../protocol/errors.js'
import { GivenTarget } from './given-target.js'
import { writeInstructions } from './instructions.js'
import { DEFAULT_LIMITS, LIMIT_RANGES, type ReplyLimits } from './limits.js'
import type { ToolResult } from './reply.js'
import { callTool, listTools, type ToolName } from './table.js'
import { Workbench } from './workbench.js'

export type { ReplyLimits } from './limits.js'
export type { ImagePart, ReplyFiles, TextPart, ToolResult } from './reply.js'
export type { ToolName } from './table.js'

export interface ToolsOptions extends Partial<ReplyLimits> {
  /** The names of the tools that the model gets. By default it gets all. */
  tools?: readonly ToolName[]
}

/** A JSON Schema. A type alias, unlike an interface, fits the index signatures in the frameworks' own types. */
export type InputSchema = {
  type: 'object'
  properties: Record<string, object>
  required: string[]
  additionalProperties: false
}

export interface Tool {
  name: ToolName
  description: string
  inputSchema: InputSchema
  /**
   * Whatever goes wrong, bad input included, is a result for the model to read. Only aborting `signal` makes it reject,
   * and that interrupts the code.
   */
  execute(input?: unknown, options?: { signal?: AbortSignal }): Promise<ToolResult>
}

export interface Tools {
  /** For the system prompt. The tools' descriptions have the essentials too. */
  instructions: string
  tools: Tool[]
}

/** A host may make tools for each turn of a conversation, and those must know of code that an earlier turn left running. */
const benches = new WeakMap<Session, Workbench<GivenTarget>>()

/** Lets a model use the session too. From here on, only the model's calls are steps for an undo. */
export function createTools(session: Session, options: ToolsOptions = {}): Tools {
  if (!(session instanceof Session))
    throw new ArfError(
      'INVALID_PARAMS',
      'createTools needs a session, such as the one that startSession() resolves with',
    )
  const { names, limits } = readOptions(options)
  const bench = benches.get(session) ?? openBench(session, limits)
  const facts = { ...bench.target.facts, tools: names }
  const tools = listTools(facts, limits).map((tool): Tool => ({
    name: tool.name,
    description: tool.description,
    inputSchema: toInputSchema(tool.input),
    execute: (input = {}, { signal = new AbortController().signal } = {}) =>
      callTool(bench, tool, input, { signal, limits }),
  }))
  return { instructions: writeInstructions(facts), tools }
}

function openBench(session: Session, limits: ReplyLimits): Workbench<GivenTarget> {
  const outputFolder = session.ownWorkspace?.launch.sandbox?.outputFolder
  const bench = new Workbench(({ onIdleText }) => new GivenTarget(session, onIdleText), limits, outputFolder)
  benches.set(session, bench)
  void session.closed.then(() => bench.close()).catch(ignoring('closing the tools of a session'))
  return bench
}

function readOptions(options: ToolsOptions): { names: readonly ToolName[]; limits: ReplyLimits } {
  const all = listTools({}, DEFAULT_LIMITS).flatMap(({ name, seesOtherSessions }) => (seesOtherSessions ? [] : name))
  const limit = (name: keyof ReplyLimits) =>
    z.int().min(LIMIT_RANGES[name].least).max(LIMIT_RANGES[name].most).default(DEFAULT_LIMITS[name])
  const { data, error } = z
    .strictObject({
      tools: z.array(z.enum(all)).default(all),
      waitMs: limit('waitMs'),
      outputChars: limit('outputChars'),
    })
    .safeParse(options)
  if (error) throw new ArfError('INVALID_PARAMS', `The options of createTools are wrong:\n${z.prettifyError(error)}`)
  const { tools: names, ...limits } = data
  return { names, limits }
}

function toInputSchema(input: z.ZodObject): InputSchema {
  const { properties = {}, required = [] } = z.toJSONSchema(input, { io: 'input' })
  return { type: 'object', properties: properties as InputSchema['properties'], required, additionalProperties: false }
}
