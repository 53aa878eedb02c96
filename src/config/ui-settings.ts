// The settings for how the console looks and feels. A wrong value among them costs that one setting, and not the whole file.
import * as z from 'zod'

const byte = z.int().min(0).max(255)
const SHADED = ['Red', 'Green', 'Yellow', 'Blue', 'Purple', 'Magenta', 'Cyan']
const NAMES = ['Default', 'Black', 'DarkGray', 'LightGray', 'White', ...SHADED, ...SHADED.map((name) => `Light${name}`)]

const color = z.union(
  [z.enum(NAMES), z.strictObject({ Fixed: byte }), z.strictObject({ Rgb: z.tuple([byte, byte, byte]) })],
  'expected a name such as "LightBlue", { Fixed = 99 } or { Rgb = [0, 255, 128] }',
)
const text = z.string()
const rows = z.int().min(1).max(1000)

function table<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.object(shape).partial().optional()
}

export const uiSchemas = {
  rows,
  reprexMode: z.enum(['off', 'on', 'format']),
  tables: {
    editor: table({
      mode: z.enum(['emacs', 'vi']),
      auto_match: z.boolean(),
      highlight_matching_bracket: z.boolean(),
      auto_suggestions: z.union([z.enum(['all', 'none', 'cwd']), z.boolean()], 'expected "all", "none" or "cwd"'),
      key_map: z.record(text, text),
    }),
    prompt: table({
      format: text,
      continuation: text,
      shell_format: text,
      status: table({ symbol: table({ success: text, error: text }) }),
      vi: table({ symbol: table({ insert: text, normal: text, non_vi: text }) }),
    }),
    completion: table({ enabled: z.boolean(), max_height: rows }),
    reprex: table({ comment: text }),
    colors: table({
      r: table({
        comment: color,
        string: color,
        number: color,
        keyword: color,
        constant: color,
        function: color,
        operator: color,
        punctuation: color,
        identifier: color,
        matching_bracket: color,
      }),
      prompt: table({
        main: color,
        continuation: color,
        shell: color,
        indicator: color,
        duration: color,
        status: table({ success: color, error: color }),
        vi: table({ insert: color, normal: color, non_vi: color }),
      }),
    }),
  },
}

export function isUiSetting(key: PropertyKey[]): boolean {
  return (
    Object.hasOwn(uiSchemas.tables, key[0] ?? '') ||
    ['startup.reprex', 'history.menu_max_height'].includes(key.join('.'))
  )
}
