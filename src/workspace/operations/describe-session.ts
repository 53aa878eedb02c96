import { field, stringField, strings } from '../../data/r-object.js'
import type { RInfo } from '../../protocol/results.js'
import { encodeHelper } from '../../worker/helpers.js'
import type { Operation } from './operation.js'
import { traits } from './traits.js'

export const describeSession: Operation<null, RInfo> = {
  ...traits.internal,
  name: 'describeSession',
  encode: () => encodeHelper('describe_session'),
  decode: (info) => ({
    version: stringField(info, 'version'),
    platform: stringField(info, 'platform'),
    locale: stringField(info, 'locale'),
    cwd: stringField(info, 'cwd'),
    loaded_namespaces: strings(field(info, 'loaded_namespaces')),
    attached_packages: strings(field(info, 'attached_packages')),
    lib_paths: strings(field(info, 'lib_paths')),
  }),
}
