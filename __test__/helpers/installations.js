import { dirname } from 'node:path'

/** Lays out what arf reads of an R installation before starting it. Returns its R_HOME. */
export function fakeR(scratch, version, { shared = true } = {}) {
  const home = scratch.path(`R/${version}/lib/R`)
  for (const folder of ['', 'lib/R/'])
    scratch.write(`R/${version}/${folder}bin/R`, `#!/bin/sh\necho '${home}'\n`, 0o755)
  scratch.write(`R/${version}/lib/R/library/base/DESCRIPTION`, `Package: base\nVersion: ${version}\n`)
  if (shared) for (const name of ['libR.so', 'libR.dylib']) scratch.write(`R/${version}/lib/R/lib/${name}`, '')
  return home
}

/** Puts on the scratch folder's PATH a `rig` whose `list --json` prints these versions, in rig's documented form. */
export function fakeRig(scratch, versions) {
  const list = versions.map(
    ({ version, name = version, aliases = [], isDefault = false, path = scratch.path(`R/${version}`) }) => ({
      name,
      default: isDefault,
      version,
      aliases,
      path,
      binary: `${path}/bin/R`,
    }),
  )
  const script = `#!/bin/sh\n[ "$*" = 'list --json' ] && echo '${JSON.stringify(list)}'\n`
  scratch.env.PATH = `${dirname(scratch.write('rig/rig', script, 0o755))}:${scratch.env.PATH}`
}
