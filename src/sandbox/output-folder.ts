import { randomBytes } from 'node:crypto'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

export const OUTPUT_PREFIX = 'arf-mcp-'

/**
 * Names a folder for output that is too long for a model's reply. A sandbox hides every such folder but its own, so
 * the name is settled before R starts, though the folder may never be made.
 */
export function nameOutputFolder(): string {
  return join(tmpdir(), OUTPUT_PREFIX + randomBytes(6).toString('hex'))
}
