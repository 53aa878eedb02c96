import { createTools } from 'arf/tools'

import { startOwn } from './sessions.js'

/** Calls the tools as a framework would. A reply has its text and images at hand. */
export function useTools(session, options) {
  const { instructions, tools } = createTools(session, options)
  const call = async (name, input, callOptions) => {
    const result = await tools.find((tool) => tool.name === name).execute(input, callOptions)
    return { ...result, status: result.data.status, text: result.content[0].text, images: result.content.slice(1) }
  }
  return { instructions, tools, call, run: (code, callOptions) => call('r_eval', { code }, callOptions) }
}

/** A session with undo, and the tools on it. */
export async function startShared(t, sessionOptions, toolOptions) {
  const { r, scratch } = await startOwn(t, { recover: true, ...sessionOptions })
  return { r, scratch, ...useTools(r, toolOptions) }
}
