// oxlint-disable-next-line import/default -- Node gives a CommonJS module's `export =` as its default export.
import manifest from './manifest.cjs'

export const { name: packageName, version } = manifest
