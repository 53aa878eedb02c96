// Packs arf into `release/`, as one private package that holds the binaries. The argument names a platform other than this one.
//
// With ARF_PACKAGE_NAME it is packed for a registry instead: a main package of that name, and one of binaries for the platform.
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

import { platforms } from '../dist/native/platform.js'
import { buildNative, ownPlatform } from './setup/build.js'
import { root, runNpm } from './setup/run.js'

const [platform = ownPlatform] = process.argv.slice(2)
const release = join(root, 'release')
const readManifest = (folder) => JSON.parse(readFileSync(join(root, folder, 'package.json'), 'utf8'))
const { scripts, devDependencies, allowScripts, ava, prettier, napi, ...main } = readManifest('.')
const name = process.env.ARF_PACKAGE_NAME
// Outside a scope, anyone could register a platform's package first, and the main one would then install it.
if (name && !/^@[a-z0-9][\w.-]*\/[a-z0-9][\w.-]*$/.test(name))
  throw new Error(`ARF_PACKAGE_NAME must be a name in a scope of yours, such as @you/arf, not ${name}`)

buildNative(platform)
rmSync(release, { recursive: true, force: true })
mkdirSync(release)
const ownFiles = main.files.filter((path) => !path.startsWith('npm/'))
const binaries = readManifest(`npm/${platform}`)
if (name) packForRegistry()
else {
  const { os, cpu, libc, files } = binaries
  pack('.', {
    ...main,
    private: true,
    os,
    cpu,
    libc,
    files: [...ownFiles, ...files.map((file) => `npm/${platform}/${file}`)],
  })
}

function packForRegistry() {
  // npm publishes with provenance only if the package names the repository that built it.
  const repository = process.env.GITHUB_REPOSITORY && `github:${process.env.GITHUB_REPOSITORY}`
  const { version, license, engines } = main
  const optionalDependencies = { ...main.optionalDependencies }
  for (const other of platforms) optionalDependencies[`${name}-${other}`] = version
  const published = { repository, private: undefined }
  pack('.', { ...main, ...published, name, files: ownFiles, optionalDependencies })
  pack(`npm/${platform}`, { ...binaries, ...published, name: `${name}-${platform}`, version, license, engines })
}

function pack(folder, manifest) {
  const staging = mkdtempSync(join(tmpdir(), 'arf-pack-'))
  try {
    for (const name of manifest.files) cpSync(join(root, folder, name), join(staging, name), { recursive: true })
    for (const name of ['LICENSE', 'README.md']) cpSync(join(root, name), join(staging, name))
    writeFileSync(join(staging, 'package.json'), JSON.stringify(manifest, null, 2))
    runNpm(['pack', staging, '--pack-destination', release, '--loglevel', 'warn'])
  } finally {
    rmSync(staging, { recursive: true, force: true })
  }
}
