const PLACEHOLDERS = ['version', 'cwd', 'cwd_short', 'shell', 'status', 'duration'] as const
export type Placeholder = (typeof PLACEHOLDERS)[number]

/** Finds what looks like a placeholder in a prompt, whether or not there is one of that name. */
export const PLACEHOLDER = /\{(\w+)\}/g

export function isPlaceholder(name: string): name is Placeholder {
  return (PLACEHOLDERS as readonly string[]).includes(name)
}
