import { type AST, getStaticTOMLValue, ParseError, parseTOML } from 'toml-eslint-parser'

/** Its message starts with the file and the line. */
export class TomlError extends Error {}

export interface TomlFile {
  value: unknown
  /** `file:line` of the key or, if that is missing, of the nearest table above it. */
  locate(path: PropertyKey[]): string
}

export function parseToml(text: string, file: string): TomlFile {
  try {
    const program = parseTOML(text)
    const lines = new Map<string, number>()
    for (const node of program.body[0].body) noteLines(node, [], lines)
    return {
      value: getStaticTOMLValue(program),
      locate: (path) =>
        `${file}:${path.map((_, end) => lines.get(path.slice(0, end + 1).join('\0'))).findLast(Boolean) ?? 1}`,
    }
  } catch (error) {
    if (!(error instanceof ParseError)) throw error
    const line = text.split('\n')[error.lineNumber - 1]?.trim().slice(0, 80)
    throw new TomlError(`${file}:${error.lineNumber}: ${error.message}${line ? ` in ${JSON.stringify(line)}` : ''}`)
  }
}

function noteLines(
  node: AST.TOMLTable | AST.TOMLKeyValue | AST.TOMLContentNode,
  above: (string | number)[],
  lines: Map<string, number>,
): void {
  const path =
    node.type === 'TOMLTable'
      ? node.resolvedKey
      : node.type === 'TOMLKeyValue'
        ? [...above, ...getStaticTOMLValue(node.key)]
        : above
  for (let end = 1; end <= path.length; end++) {
    const key = path.slice(0, end).join('\0')
    if (!lines.has(key)) lines.set(key, node.loc.start.line)
  }
  if (node.type === 'TOMLKeyValue') noteLines(node.value, path, lines)
  else if (node.type === 'TOMLArray')
    node.elements.forEach((element, index) => noteLines(element, [...path, index], lines))
  else if (node.type !== 'TOMLValue') for (const child of node.body) noteLines(child, path, lines)
}

export function valueAt(document: unknown, path: string[]): unknown {
  return path.reduce((table, name) => (table as Record<string, unknown> | undefined)?.[name], document)
}
