import type { RInfo } from '../protocol/results.js'
import { field, stringField, strings } from './data/r-object.js'
import { askHelper } from './helpers.js'
import type { Runtime } from './runtime.js'

export async function readRInfo(runtime: Runtime, timeoutMs: number): Promise<RInfo> {
  const data = await askHelper(runtime, 'describe_session', null, { timeoutMs })
  return {
    version: stringField(data, 'version'),
    platform: stringField(data, 'platform'),
    locale: stringField(data, 'locale'),
    cwd: stringField(data, 'cwd'),
    loaded_namespaces: strings(field(data, 'loaded_namespaces')),
    attached_packages: strings(field(data, 'attached_packages')),
    lib_paths: strings(field(data, 'lib_paths')),
  }
}
