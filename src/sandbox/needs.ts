// What R, its libraries, its fonts and the programs on PATH need of the files that are otherwise hidden.
import { basename, delimiter, dirname, isAbsolute, join, relative, resolve } from 'node:path'

import { expandHome, isWithin, linksIn, realPath } from './paths.js'

const IN_HOME = ['.Rprofile', '.R', '.fonts', '.fonts.conf', '.fontconfig', '.gitconfig', '.TinyTeX', '.virtualenvs']
const IN_MAC_HOME = ['Library/R', 'Library/Fonts', 'Library/TinyTeX']
/** Under each of the folders that an XDG variable can move. */
export const IN_XDG_FOLDERS = [
  ['XDG_CONFIG_HOME', '.config', ['fontconfig', 'git/config', 'git/ignore', 'git/attributes']],
  ['XDG_DATA_HOME', '.local/share', ['fonts', 'r-miniconda']],
  ['XDG_CACHE_HOME', '.cache', []],
] as const
const PATH_VARIABLES = [
  'R_LIBS',
  'R_LIBS_USER',
  'R_LIBS_SITE',
  'R_PROFILE',
  'R_PROFILE_USER',
  'R_ENVIRON',
  'R_MAKEVARS_USER',
  'LD_LIBRARY_PATH',
  'JAVA_HOME',
  'FONTCONFIG_PATH',
  'CURL_CA_BUNDLE',
  'SSL_CERT_FILE',
  'SSL_CERT_DIR',
]
/** What programs keep beside their `bin`. The rest stays hidden, as `~/.cargo` holds a token and `~/.local/share` keyrings. */
const BESIDE_PROGRAMS = ['bin', 'lib', 'lib64', 'libexec', 'include', 'pyvenv.cfg', 'version', 'versions', 'pyenv.d']

/** The folders that programs are run from, and the files and folders that R loads code from. */
export function codePaths(env: NodeJS.ProcessEnv, home: string, cwd: string): string[] {
  return written(['PATH', 'R_ENVIRON_USER', ...PATH_VARIABLES], env, home).map((path) => resolve(cwd, path))
}

/** The libraries, profiles and certificates that variables name. */
export function namedPaths(env: NodeJS.ProcessEnv, home: string): string[] {
  return listed(PATH_VARIABLES, env, home)
}

export function neededPaths(
  env: NodeJS.ProcessEnv,
  home: string,
  rHome: string,
  isHidden: (path: string) => boolean,
): string[] {
  const onPath = listed(['PATH'], env, home).map(realPath)
  const inHome = onPath.filter((folder) => isWithin(folder, home))
  const linkedTo = new Set(inHome.flatMap(linksIn).map((link) => dirname(realPath(link))))
  const programs = [...onPath, ...linkedTo].filter(isHidden).flatMap((folder) => installation(folder, home, isHidden))
  // An R from conda or the like has its libraries and compilers in the prefix around it.
  const isInPrefix = /\/lib(64)?\/R$/.test(rHome)
  const needed = [
    ...[...IN_HOME, ...IN_MAC_HOME].map((name) => join(home, name)),
    ...IN_XDG_FOLDERS.flatMap(([variable, usual, names]) =>
      names.map((name) => join(env[variable] || join(home, usual), name)),
    ),
    ...listed(PATH_VARIABLES, env, home),
    ...programs,
    rHome,
    ...(isInPrefix ? installation(join(rHome, '../../bin'), home, isHidden) : []),
  ]
  return [...new Set(needed.filter((path) => isAbsolute(path)))]
}

function installation(programs: string, home: string, isHidden: (path: string) => boolean): string[] {
  const prefix = dirname(programs)
  if (!['bin', 'shims'].includes(basename(programs))) return [programs]
  // A prefix as deep as `~/.conda/envs/NAME` holds one installation and nothing else.
  const isDedicated = relative(home, prefix).split('/').length >= 3 && isHidden(dirname(prefix))
  return isDedicated ? [prefix] : [programs, ...BESIDE_PROGRAMS.map((name) => join(prefix, name))]
}

function listed(variables: string[], env: NodeJS.ProcessEnv, home: string): string[] {
  return written(variables, env, home).filter((path) => isAbsolute(path))
}

function written(variables: string[], env: NodeJS.ProcessEnv, home: string): string[] {
  const paths = variables.flatMap((name) => env[name]?.split(delimiter).filter(Boolean) ?? [])
  // R fills in specifiers such as `%v`, so the folder above the first one is what is needed.
  return paths.map((path) => expandHome(path, home).replace(/\/[^/]*%.*/, ''))
}
