// Packs the main package and this platform's into `release/`.
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

import { platform, platforms } from '../dist/native/platform.js'
import { root, runNpm } from './setup/run.js'

const release = join(root, 'release')
const readManifest = (folder) => JSON.parse(readFileSync(join(root, folder, 'package.json'), 'utf8'))
const { scripts, devDependencies, allowScripts, ava, prettier, napi, ...main } = readManifest('.')
// npm publishes with provenance only if the package names the repository that built it.
if (process.env.GITHUB_REPOSITORY) main.repository = `github:${process.env.GITHUB_REPOSITORY}`
const { version, license, engines, repository } = main

rmSync(release, { recursive: true, force: true })
mkdirSync(release)
// The platform packages are listed only here. In the checkout's own package.json, npm would look for them in a registry
// that may not have this version yet.
const optionalDependencies = Object.fromEntries(platforms.map((name) => [`arf-${name}`, version]))
pack('.', { ...main, files: main.files.filter((name) => !name.startsWith('npm/')), optionalDependencies })
pack(`npm/${platform}`, { ...readManifest(`npm/${platform}`), version, license, engines, repository })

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
