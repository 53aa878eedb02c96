// The project's own rules for oxlint.
import { dirname, join, relative, resolve, sep } from 'node:path'

import { root } from './setup/run.js'

/** Every folder may import these files, so they import no folder. */
const UTILITIES = ['attempt', 'debug', 'deferred', 'merged', 'printable', 'ref-count', 'shell-word', 'sqlite-files']
const LIBRARY = ['native', 'jsonrpc', 'subprocess']
const DATA = [...LIBRARY, 'protocol', 'data']
const BELOW_WORKSPACE = [...DATA, 'secrets', 'discovery', 'policy', 'sandbox', 'history', 'config', 'worker']
const CORE = [...BELOW_WORKSPACE, 'workspace']

/** What each folder or file at the top of `src` may import. One that is not listed may import only the utilities. */
const LAYERS = {
  subprocess: LIBRARY,
  protocol: LIBRARY,
  data: DATA,
  secrets: DATA,
  discovery: DATA,
  policy: DATA,
  sandbox: ['native', 'protocol', 'discovery', 'policy', 'secrets'],
  worker: [...DATA, 'sandbox'],
  history: [...DATA, 'secrets'],
  config: [...DATA, 'discovery', 'history'],
  workspace: BELOW_WORKSPACE,
  // A client only finds a server and talks to it, so it loads no addon.
  client: ['jsonrpc', 'protocol', 'discovery'],
  server: CORE,
  api: [...CORE, 'client'],
  console: [...CORE, 'server'],
  tools: [...CORE, 'client', 'api'],
  mcp: [...CORE, 'client', 'api', 'tools'],
  agent: [...CORE, 'server', 'client', 'api', 'tools'],
  cli: [...CORE, 'server', 'client', 'api', 'console', 'tools', 'mcp', 'agent'],
  index: ['api', 'data', 'discovery', 'protocol', 'sandbox'],
}

/** Each entry has some paths, and the only files that may import them. */
const RESTRICTED = [
  [/^worker\/worker$/, /^(worker|workspace)\//, 'Only a Workspace may use a Worker.'],
  [/^workspace\/transcript\//, /^(?!workspace\/(?!transcript)[^/]+\/)/, 'Only the Workspace wires up its transcript.'],
]

/** Turns `/…/src/cli/main.ts` into `cli/main`. */
function withinSource(path) {
  return relative(join(root, 'src'), path)
    .replaceAll(sep, '/')
    .replace(/\.[jt]s$/, '')
}

function findLayerFault(importer, specifier) {
  if (/^arf(\/|$)/.test(specifier)) return 'The package must not import itself by name.'
  if (!specifier.startsWith('.')) return undefined
  const [from, to] = [importer, resolve(dirname(importer), specifier)].map(withinSource)
  const [[own], [other]] = [from.split('/'), to.split('/')]
  if (![own, ...UTILITIES, ...(LAYERS[own] ?? [])].includes(other))
    return `src/${own} must not import src/${other}. scripts/lint-rules.js has the layers.`
  return RESTRICTED.find(([paths, importers]) => paths.test(to) && !importers.test(from))?.[2]
}

const layers = {
  create: (context) => ({
    'ImportDeclaration, ImportExpression, ExportAllDeclaration, ExportNamedDeclaration'({ source }) {
      const message = typeof source?.value === 'string' && findLayerFault(context.filename, source.value)
      if (message) context.report({ node: source, message })
    },
  }),
}

/** A handler must take its error, and `no-unused-vars` then sees that the handler uses it. */
const noSilentCatch = {
  create(context) {
    const report = (node) => context.report({ node, message: 'Use this error, or log it through src/debug.ts.' })
    const dropsError = (handler) => handler?.params?.length === 0 || handler?.params?.[0].name?.startsWith('_')
    return {
      CatchClause: (node) => node.param || report(node),
      CallExpression({ callee, arguments: [first, second] }) {
        const method = callee.property?.name
        const takesErrorSecond = method === 'then' || (['on', 'once'].includes(method) && first?.value === 'error')
        const handler = method === 'catch' ? first : takesErrorSecond ? second : undefined
        if (dropsError(handler)) report(handler)
      },
    }
  },
}

export default { meta: { name: 'arf' }, rules: { layers, 'no-silent-catch': noSilentCatch } }
