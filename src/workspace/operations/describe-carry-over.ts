import { field, items, stringField, strings } from '../../data/r-object.js'
import { encodeHelper } from '../../worker/helpers.js'
import type { Operation } from './operation.js'
import { traits } from './traits.js'

/** What a console's restart carries over: the working folder, and the variables that the person has set or unset. */
export const describeCarryOver: Operation<null, { cwd: string | undefined; env: NodeJS.ProcessEnv }> = {
  ...traits.internal,
  name: 'describeCarryOver',
  encode: () => encodeHelper('describe_carry_over'),
  decode(changes) {
    const values = items(field(changes, 'values'))
    const changed = strings(field(changes, 'names')).map((name, index) => [name, strings(values[index] ?? null)[0]])
    return { cwd: stringField(changes, 'cwd') || undefined, env: Object.fromEntries(changed) as NodeJS.ProcessEnv }
  },
}
