// The steps by which a workspace is copied. `crates/r/R/copies.R` and `images.R` explain each helper.
import { field, numbers, type RObject, strings, vectorOf } from '../../data/r-object.js'
import { callHelper, type Operation } from './operation.js'

type Seeded = Operation<{ seed?: number }, string[]>

/** Its ending has the sleeper, or the obstacle to one. */
export const forkWorker: Operation<null, void> = {
  access: 'own',
  encode: () => ({ operation: 'checkpoint', text: '' }),
  decode() {},
}

export const finishWaking: Seeded = {
  access: 'own',
  encode: ({ seed }) => callHelper('finish_waking', { seed: scalar('integer', seed) }),
  decode: strings,
}

export const finishFiles: Operation<null, void> = {
  access: 'own',
  encode: () => callHelper('finish_files'),
  decode() {},
}

export const saveImage: Operation<{ path: string; isQuick: boolean }, { size: number; lost: string[] } | undefined> = {
  access: 'own',
  encode: ({ path, isQuick }) => callHelper('save_image', { path, is_quick: scalar('logical', isQuick) }),
  decode: (saved) =>
    saved ? { size: numbers(field(saved, 'end'))[0] ?? 0, lost: strings(field(saved, 'lost')) } : undefined,
}

export const placeImage: Operation<{ from: string; to: string }, void> = {
  access: 'own',
  encode: ({ from, to }) => callHelper('place_image', { from, to }),
  decode() {},
}

export function restoreImage(path: string, start: number): Seeded {
  return {
    access: 'own',
    encode: ({ seed }) =>
      callHelper('restore_image', { path, start: scalar('integer', start), seed: scalar('integer', seed) }),
    decode: strings,
  }
}

function scalar(type: string, value: number | boolean | undefined): RObject {
  return value === undefined ? null : (vectorOf(type, [value]) ?? null)
}
