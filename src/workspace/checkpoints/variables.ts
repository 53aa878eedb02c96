// Copying some variables from one R to another.
import { field, type RObject, strings, vectorOf } from '../../data/r-object.js'
import type { Worker } from '../../worker/worker.js'
import { callHelper } from '../worker-call.js'

export interface PackedVariables {
  /** Those that the source lacks are among them, and unpacking removes them. */
  names: string[]
  /** These hold an external pointer or a connection, and so were left out. */
  withPointers: string[]
  bytes: RObject
}

export async function packVariables(source: Worker, names: string[]): Promise<PackedVariables> {
  const packed = await callHelper(source, 'pack_variables', { names: vectorOf('character', names) })
  const withPointers = strings(field(packed, 'with_pointers'))
  return { names: names.filter((name) => !withPointers.includes(name)), withPointers, bytes: field(packed, 'bytes') }
}

export async function unpackVariables(worker: Worker, { names, bytes }: PackedVariables): Promise<void> {
  await callHelper(worker, 'unpack_variables', { names: vectorOf('character', names), bytes })
}
