// Whether a hidden file or folder holds the user's keys. No list could name every program's, so a file is also judged by
// its mode, its name and its text.
import { lstatSync, readdirSync, readFileSync } from 'node:fs'
import { basename, join } from 'node:path'

import { attempt } from '../attempt.js'
import { maskSecretsInText } from '../secrets/mask.js'
import { Suspicion, suspicionOf } from '../secrets/suspicion.js'
import { isWithin, realPath } from './paths.js'

const IN_HOME = [
  ['.ssh', '.gnupg', '.pki', '.password-store', '.local/share/keyrings', '.local/share/kwalletd', '.Xauthority'],
  ['.aws', '.azure', '.kube', '.docker', '.oci', '.terraform.d', '.databrickscfg', '.s3cfg', '.boto', '.snowflake'],
  ['.netrc', '.git-credentials', '.npmrc', '.pypirc', '.pgpass', '.my.cnf', '.odbc.ini', '.Renviron', '.env'],
  ['.mozilla', '.thunderbird', '.claude', '.claude.json', '.codex', '.cursor', '.gemini', '.cache/gargle'],
].flat()
const IN_CONFIG = ['gh', 'gcloud', 'rclone', 'op', 'sops', 'R/rsconnect', 'r-keyring', 'google-chrome', 'chromium']
const KEY_FILE = /^id_|\.(pem|key|p12|pfx|jks|kdbx|gpg)$|^\.(env|Renviron|httr-oauth)\b|_history$/i
/** Keys are kept in small files. A larger one is data, and is not read. */
const LARGEST_READ_BYTES = 64 * 1024
/** A folder with more entries than this takes too long to search, and so counts as holding keys. */
const MOST_ENTRIES = 2000

/** `path` is free of links. */
export function holdsKeys(path: string, homes: string[], env: NodeJS.ProcessEnv): boolean {
  const configs = [...homes.map((home) => join(home, '.config')), ...(env.XDG_CONFIG_HOME ? [env.XDG_CONFIG_HOME] : [])]
  const known = [
    ...homes.flatMap((home) => IN_HOME.map((name) => join(home, name))),
    ...configs.flatMap((config) => IN_CONFIG.map((name) => join(config, name))),
  ].map(realPath)
  if (known.some((place) => isWithin(path, place) || isWithin(place, path))) return true
  return attempt(() => findsKeyIn(path), 'searching for keys') ?? true
}

function findsKeyIn(root: string): boolean {
  // An array's loop also visits what is added to it on the way.
  const paths = [root]
  for (const path of paths) {
    const status = lstatSync(path)
    if (status.isFile() && isKeyFile(path, status)) return true
    // An installed package has the examples' keys and the words for them, and none of the user's.
    if (!status.isDirectory() || lstatSync(join(path, 'Meta/package.rds'), { throwIfNoEntry: false })) continue
    const names = readdirSync(path)
    if (paths.length + names.length > MOST_ENTRIES) return true
    paths.push(...names.map((name) => join(path, name)))
  }
  return false
}

function isKeyFile(path: string, { mode, size }: { mode: number; size: number }): boolean {
  const name = basename(path)
  // A program that stores a secret lets no one else read it.
  if ((mode & 0o044) === 0 || KEY_FILE.test(name) || suspicionOf(name, true) >= Suspicion.likely) return true
  const text = size > LARGEST_READ_BYTES ? '' : readFileSync(path, 'utf8')
  return maskSecretsInText(text) !== text
}
