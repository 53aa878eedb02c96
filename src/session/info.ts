import type { RInfo } from '../protocol/results.js'
import { Call } from './call.js'
import { field, stringField, strings } from './data/r-object.js'
import type { Runtime } from './runtime.js'

export async function readRInfo(runtime: Runtime, timeoutMs: number): Promise<RInfo> {
  const { data, outcome } = await new Call(
    runtime,
    { action: { type: 'helper', name: 'describe_session' } },
    { timeoutMs },
  ).result
  if (outcome !== 'success') throw new Error('R could not describe itself')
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
