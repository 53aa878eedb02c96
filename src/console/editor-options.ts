import type { Config } from '../config/schema.js'

/** The colours come from the terminal's own palette, so that they suit its background. */
const DEFAULT_COLORS = {
  'r.comment': 'DarkGray',
  'r.string': 'Green',
  'r.number': 'Cyan',
  'r.constant': 'Cyan',
  'r.keyword': 'Magenta',
  'r.function': 'Blue',
  'r.operator': 'Yellow',
  'prompt.main': 'Green',
  'prompt.continuation': 'Green',
  'prompt.shell': 'Magenta',
  'prompt.indicator': 'Yellow',
  'prompt.duration': 'Yellow',
  'prompt.status.success': 'Green',
  'prompt.status.error': 'Red',
  'arf.notice': 'Cyan',
  'arf.question': 'Yellow',
}

export type Role = keyof typeof DEFAULT_COLORS

export interface EditorFlags {
  /** The terminal can't be drawn on, so the console reads whole lines as R does without readline. */
  isPlain: boolean
  autoMatches: boolean
}

/** `crates/editor/src/options.rs` explains each field. */
export function editorOptions({ editor = {}, prompt, completion, history, colors }: Config, flags: EditorFlags) {
  const hints = editor.auto_suggestions ?? true
  return {
    plain: flags.isPlain,
    vi: editor.mode === 'vi',
    color: !flags.isPlain && !process.env.NO_COLOR,
    autoMatch: flags.autoMatches && (editor.auto_match ?? true),
    highlightMatchingBracket: editor.highlight_matching_bracket ?? false,
    hints: typeof hints === 'string' ? hints : hints ? 'all' : 'none',
    keyMap: editor.key_map ?? { 'alt-hyphen': ' <- ', 'alt-p': ' |> ' },
    completionRows: completion?.max_height ?? 10,
    searchRows: history?.menu_max_height ?? 15,
    colors: { ...DEFAULT_COLORS, ...Object.fromEntries(byRole(colors ?? {}, [])) },
    indicators: { insert: '[I] ', normal: '[N] ', non_vi: '', ...prompt?.vi?.symbol },
  }
}

function byRole(table: unknown, key: string[]): [role: string, color: unknown][] {
  if (typeof table !== 'object' || table === null || 'Fixed' in table || 'Rgb' in table) return [[key.join('.'), table]]
  return Object.entries(table).flatMap(([name, inner]) => byRole(inner, [...key, name]))
}
