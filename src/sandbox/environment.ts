// The variables that a confined R starts with, and the store that they send its packages and caches to.
import { createHash, randomBytes } from 'node:crypto'
import { mkdirSync, writeFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'

import { logIgnored } from '../debug.js'
import { userFolder } from '../discovery/folders.js'
import { RENV_VARIABLE, type RenvPlace, renvVariables } from './renv.js'
import type { RenvironSetting } from './variables.js'

/** The sandbox sets these itself, or they name what R can't reach. */
export const REPLACED = new RegExp(
  `^(TMPDIR|TMP|TEMP|XDG_CACHE_HOME|R_USER_CACHE_DIR|R_ENVIRON_USER|DISPLAY|WAYLAND_DISPLAY|DBUS_SESSION_BUS_ADDRESS)$|${RENV_VARIABLE.source}`,
)

export interface EnvironmentParts {
  /** The user's variables that R may have. */
  variables: Record<string, string>
  /** The settings of `.Renviron` that R may have. */
  settings: RenvironSetting[]
  /** What R reads in place of the site's file, if it can't have that as it is. */
  siteSettings: RenvironSetting[] | undefined
  /** The project, with the variables that an unconfined R would have there. */
  project: RenvPlace
  store: string
  tempRoot: string
  proxyUrl: string | undefined
}

/** Makes the library and the file that stands in for `.Renviron`, and returns R's variables. */
export function prepareEnvironment({
  variables,
  settings,
  siteSettings,
  project,
  store,
  tempRoot,
  proxyUrl,
}: EnvironmentParts): NodeJS.ProcessEnv {
  const library = join(store, 'library')
  mkdirSync(library, { recursive: true })
  const proxy = proxyUrl ? proxyVariables(proxyUrl) : {}
  // R reads its own `etc/Renviron` over its variables, and that may name a company's proxy. It reads this file last.
  const last = Object.entries(proxy).map(([name, value]) => ({ name, value }))

  return {
    // pak would fetch a list of system packages from GitHub, and try to install them.
    PKG_SYSREQS: 'false',
    PKG_SYSREQS_DB_UPDATE: 'false',
    ...variables,
    ...proxy,
    TMPDIR: tempRoot,
    // `git status` would otherwise try to refresh the index, and be refused.
    GIT_OPTIONAL_LOCKS: '0',
    // So would Python, for each module that it compiles in an installed package.
    PYTHONDONTWRITEBYTECODE: '1',
    ...idleCredentialHelper(Number(variables.GIT_CONFIG_COUNT ?? 0)),
    XDG_CACHE_HOME: join(store, 'cache'),
    ...renvVariables(project, store),
    ...(siteSettings && { R_ENVIRON: writeRenviron(tempRoot, siteSettings) }),
    R_ENVIRON_USER: writeRenviron(tempRoot, [...settings, ...last]),
    ARF_SANDBOX_LIBRARY: library,
    R_LIBS: [library, variables.R_LIBS].filter(Boolean).join(delimiter),
  }
}

function writeRenviron(tempRoot: string, settings: RenvironSetting[]): string {
  // An earlier R has had the run of this folder, and may have left a link under any name that it could guess.
  const path = join(tempRoot, `Renviron-${randomBytes(6).toString('hex')}`)
  const toLine = ({ name, value }: RenvironSetting) =>
    `${name}=${name === 'R_LIBS' ? `\${ARF_SANDBOX_LIBRARY}${delimiter}` : ''}${value}\n`
  writeFileSync(path, settings.map(toLine).join(''), { flag: 'wx', mode: 0o600 })
  return path
}

/**
 * usethis loads the package credentials, which writes a helper into `~/.gitconfig` unless git has one. This one does
 * nothing, and git still asks the user's own. `index` is the number of settings that git's variables already hold.
 */
function idleCredentialHelper(index: number): Record<string, string> {
  return {
    GIT_CONFIG_COUNT: String(index + 1),
    [`GIT_CONFIG_KEY_${index}`]: 'credential.helper',
    [`GIT_CONFIG_VALUE_${index}`]: '!true',
  }
}

function proxyVariables(url: string): Record<string, string> {
  return { http_proxy: url, https_proxy: url, HTTP_PROXY: url, HTTPS_PROXY: url, no_proxy: 'localhost,127.0.0.1,::1' }
}

/** Packages that were built for one R don't load in another, so each has its own folder. */
export function makeStore(
  project: string,
  { env, rHome, rVersion }: { env: NodeJS.ProcessEnv; rHome: string; rVersion: string | null },
): string | undefined {
  const minor = rVersion?.split('.', 2).join('.')
  const id = createHash('sha256').update(`${project}\0${rHome}`).digest('hex').slice(0, 16)
  const store = join(userFolder('data', env), 'sandboxes', `${id}-R${minor ?? ''}`)
  try {
    mkdirSync(store, { recursive: true, mode: 0o700 })
    return store
  } catch (error) {
    return logIgnored("making the sandbox's store", error)
  }
}
