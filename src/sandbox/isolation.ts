// What an isolated R gets of the machine. These are lists of what is allowed, since a service can keep its data anywhere.
import { existsSync, mkdirSync, readdirSync } from 'node:fs'
import { delimiter, dirname, join, resolve } from 'node:path'

import { attempt } from '../attempt.js'
import { executable } from '../native/addon.js'
import { namedPaths } from './needs.js'
import { isWithin, realPath } from './paths.js'

/** What software is installed in, under a prefix. The rest stays hidden, since containers keep a service in `/usr/src`. */
const IN_PREFIX = ['bin', 'sbin', 'lib', 'lib32', 'lib64', 'libexec', 'include']
const SYSTEM_PREFIXES = ['/', '/usr', '/usr/local']
const IN_SYSTEM = [
  ['/usr/share', '/usr/local/share', '/nix/store', '/gnu/store', '/var/cache/fontconfig', '/var/lib/texmf'],
  // Libraries size their thread pools and heaps by these.
  ['/sys/devices/system/cpu', '/sys/devices/system/node', '/sys/fs/cgroup', '/sys/kernel/mm'],
].flat()
const IN_MACOS = [
  [
    '/System/Library',
    '/System/Cryptexes',
    '/System/Volumes/Preboot',
    '/private/var/db/timezone',
    '/private/var/select',
  ],
  ['/Library/Apple', '/Library/Developer', '/Library/Fonts', '/Library/Frameworks', '/Library/TeX'],
  ['/opt/R', '/opt/X11', '/opt/gfortran', '/opt/homebrew/Cellar', '/opt/homebrew/bin', '/usr/local/Cellar'],
].flat()
/** `/etc` also holds the machine's keys and every service's settings. */
const IN_ETC = [
  ['R', 'alternatives', 'ld.so.cache', 'ld.so.conf', 'ld.so.conf.d', 'ld.so.preload', 'fonts', 'texmf', 'terminfo'],
  ['passwd', 'group', 'nsswitch.conf', 'hosts', 'host.conf', 'resolv.conf', 'gai.conf', 'services', 'protocols'],
  ['localtime', 'timezone', 'locale.alias', 'locale.conf', 'papersize', 'paperspecs', 'mime.types', 'magic'],
  ['os-release', 'lsb-release', 'debian_version', 'redhat-release', 'system-release', 'gnutls', 'crypto-policies'],
  ['ssl/certs', 'ssl/cert.pem', 'ssl/openssl.cnf', 'pki/tls/certs', 'pki/tls/openssl.cnf', 'pki/ca-trust/extracted'],
].flat()
/** These have a version in their names. */
const RUNTIME_IN_ETC = /^(python3|java|perl|ImageMagick-\d)([.-]\d[\w.-]*)?$/

const USUAL_PATH = '/usr/local/bin:/usr/bin:/bin'
/** The variables that say where software is, and how it should behave. */
const NEEDED_VARIABLE = new RegExp(
  `^(${[
    'PATH|LANG|LANGUAGE|LC_\\w+|TZ|TZDIR|TERM|USER|LOGNAME|SHELL',
    '_?R_\\w+|RENV_\\w+|(DY)?LD_LIBRARY_PATH|JAVA_HOME|CONDA_PREFIX|FONTCONFIG_\\w+|QUARTO_\\w+|RSTUDIO_PANDOC',
    'CURL_CA_BUNDLE|SSL_CERT_(FILE|DIR)|GDAL_(DATA|DRIVER_PATH)|PROJ_(DATA|LIB)|OMP_\\w+|\\w+_NUM_THREADS',
  ].join('|')})$`,
)

export function isNeededVariable(name: string): boolean {
  return NEEDED_VARIABLE.test(name)
}

/** The system, arf's worker, R and its libraries. A path need not exist. */
export function findSoftware(env: NodeJS.ProcessEnv, home: string, rHome: string): string[] {
  const runtimes = (attempt(() => readdirSync('/etc')) ?? []).filter((name) => RUNTIME_IN_ETC.test(name))
  return [
    ...SYSTEM_PREFIXES.flatMap((prefix) => IN_PREFIX.map((name) => join(prefix, name))),
    ...IN_SYSTEM,
    ...(process.platform === 'darwin' ? IN_MACOS : []),
    ...[...IN_ETC, ...runtimes].map((name) => join('/etc', name)),
    dirname(executable('arf-r')),
    ...installationOf(rHome),
    // A variable can name a whole home folder by accident, as `R_LIBS_USER=~/%v` does.
    ...namedPaths(env, home).filter((path) => !isWithin(realPath(home), realPath(path))),
  ]
}

/**
 * R's variables, with a home folder of the sandbox's own. Programs fail on a settings file in the real one that they can
 * see but not read, and a shell stops at a program on PATH that it can't run.
 */
export function isolateVariables(
  env: Record<string, string>,
  { home, store, readable }: { home: string; store: string; readable: string[] },
): Record<string, string> {
  const ownHome = join(store, 'home')
  mkdirSync(ownHome, { recursive: true })
  const canRead = (folder: string) => {
    const real = realPath(resolve(folder))
    return readable.some((root) => isWithin(real, root))
  }
  const usualLibrary = process.platform === 'darwin' ? '~/Library/R/%a/%v/library' : '~/R/%p-library/%v'
  const withRealHome = (paths: string) => paths.replace(/(?<=^|:)~(?=\/)/g, () => home)
  return {
    ...env,
    HOME: ownHome,
    GIT_CONFIG_NOSYSTEM: '1',
    PATH: (env.PATH ?? '').split(delimiter).filter(canRead).join(delimiter) || USUAL_PATH,
    R_LIBS: withRealHome(env.R_LIBS ?? ''),
    R_LIBS_USER: withRealHome(env.R_LIBS_USER || usualLibrary),
  }
}

/** A conda environment holds nothing but software. Any other prefix may hold more, as `~/.local/share` does. */
function installationOf(rHome: string): string[] {
  if (!/\/lib(64)?\/R$/.test(rHome)) return [rHome]
  const prefix = join(rHome, '../..')
  return existsSync(join(prefix, 'conda-meta')) ? [prefix] : IN_PREFIX.map((name) => join(prefix, name))
}
