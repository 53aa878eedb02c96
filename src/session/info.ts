import type { RInfo } from '../protocol/results.js'
import { Call } from './call.js'
import { field, stringField, strings } from './data/r-object.js'
import { serialize } from './data/serialize.js'
import { unserialize } from './data/unserialize.js'
import type { Runtime } from './runtime.js'

export async function readRInfo(runtime: Runtime, timeoutMs: number): Promise<RInfo> {
  const chunks: Buffer[] = []
  const listener = { onText() {}, onData: (bytes: Buffer) => chunks.push(bytes) }
  const action = { type: 'helper', name: 'describe_session', argument: serialize(null) } as const
  const { outcome } = await new Call(runtime, { action, listener }, { timeoutMs }).result
  if (outcome !== 'success') throw new Error('R could not describe itself')
  const data = unserialize(chunks)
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
