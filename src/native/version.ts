import manifest from './manifest.cjs'

export const { name: packageName, version } = manifest
