import { createRequire } from 'node:module'

export const { name: packageName, version } = createRequire(import.meta.url)('../../package.json') as {
  name: string
  version: string
}
