// Copying some variables from one R to another.
import { field, type RObject, strings, vectorOf } from '../../data/r-object.js'
import type { Worker } from '../../worker/worker.js'
import { callHelper } from '../worker-call.js'

export interface PackedVariables {
  names: string[]
  /** Those of `names` that the source lacks. Unpacking removes them. */
  missing: string[]
  /** These hold an external pointer or a connection, which doesn't work in another R. */
  withPointers: string[]
  /** The packages that the source had loaded, whose methods the variables may need. */
  namespaces: string[]
  bytes: RObject
}

/** With `portable`, the variables that hold pointers are left out, and are not among the result's `names`. */
export async function packVariables(
  source: Worker,
  names: string[],
  which: 'all' | 'portable',
): Promise<PackedVariables> {
  const fields = { names: vectorOf('character', names), keeps_pointers: which === 'all' }
  const packed = await callHelper(source, 'pack_variables', fields)
  const list = (name: string) => strings(field(packed, name))
  const withPointers = list('with_pointers')
  return {
    names: which === 'all' ? names : names.filter((name) => !withPointers.includes(name)),
    missing: list('missing'),
    withPointers,
    namespaces: list('namespaces'),
    bytes: field(packed, 'bytes'),
  }
}

export async function unpackVariables(worker: Worker, packed: PackedVariables): Promise<void> {
  await callHelper(worker, 'unpack_variables', toFields(packed))
}

/** Returns the names of those whose values in the worker are not the packed ones. */
export async function findChangedVariables(worker: Worker, packed: PackedVariables): Promise<string[]> {
  return strings(await callHelper(worker, 'find_changed_variables', toFields(packed)))
}

function toFields({ names, namespaces, bytes }: PackedVariables) {
  return { names: vectorOf('character', names), namespaces: vectorOf('character', namespaces), bytes }
}
