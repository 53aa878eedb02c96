import * as z from 'zod'

import { uiSchemas } from './ui-settings.js'

const path = z.string().min(1)
/** A provider's file is looked for in the working folder and nowhere else. */
const bareName = z
  .string()
  .refine((name) => /^[^/\\]+$/.test(name) && name !== '..', 'expected a file name without a folder')

const provider = z.discriminatedUnion('type', [
  z.object({ type: z.literal('version-file'), file: bareName }),
  z.object({ type: z.literal('toml-key'), file: bareName, key: z.string().min(1) }),
  z.object({ type: z.literal('pixi') }),
])

export const historySchema = z
  .object({
    mode: z
      .union(
        [z.enum(['persistent', 'volatile']), z.object({ dir: path })],
        'expected "persistent", "volatile" or { dir = "..." }',
      )
      .optional(),
    dir: path.optional(),
    disabled: z.boolean().optional(),
    menu_max_height: uiSchemas.rows.optional(),
  })
  .refine(({ mode, dir }) => mode === undefined || dir === undefined, {
    path: ['dir'],
    message: 'cannot stand beside history.mode; write mode = { dir = "..." }',
  })

/** Keys that aren't here are no error, so that a file written for the original arf is accepted. */
export const configSchema = z.object({
  ipc: z.object({ eval: z.object({ allowed_functions: z.array(z.string()).optional() }).optional() }).optional(),
  history: historySchema.optional(),
  startup: z
    .object({
      show_banner: z.boolean().optional(),
      reprex: uiSchemas.reprexMode.optional(),
      r_source: z
        .union([z.enum(['auto', 'rig']), z.object({ path })], 'expected "auto", "rig" or { path = "..." }')
        .optional(),
    })
    .optional(),
  r: z.object({ auto_width: z.boolean().optional() }).optional(),
  ...uiSchemas.tables,
  experimental: z.object({ r_source_overrides: z.array(provider).optional() }).optional(),
})

export type Config = z.output<typeof configSchema>
export type Provider = z.output<typeof provider>
