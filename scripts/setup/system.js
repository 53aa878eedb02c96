import { existsSync } from 'node:fs'

import { outputOf, run } from './run.js'

/** This venv holds the programs that the tests check Arrow against, and the formatter Air. */
const PYTHON = 'target/python'
const ARROW_PROGRAMS = ['pyarrow', 'polars', 'duckdb']
/** The version is fixed, since another may format differently and fail the lint. */
const AIR = 'air-formatter==0.12.0'

const TEST_R_PACKAGES = [
  'bit64',
  'data.table',
  'dplyr',
  'DT',
  'ggplot2',
  'httpuv',
  'knitr',
  'later',
  'processx',
  'Rcpp',
  'RcppParallel',
  'readr',
  'reticulate',
  'rJava',
  'rlang',
  'RSQLite',
  'testthat',
]
/** Debian's R works without these, but the tests need a BLAS with threads, a Python to embed, and Emacs's ESS. */
const TEST_DEBIAN_LIBRARIES = ['libopenblas0-pthread', 'libpython3-dev', 'elpa-ess']
/** Each command that the tests run, with a harmless argument and its Debian package. */
const TEST_COMMANDS = [
  ['curl', '--version', 'curl'],
  ['jq', '--version', 'jq'],
  ['python3', '--version', 'python3'],
  ['less', '--version', 'less'],
  ['vi', '--version', 'vim-tiny'],
  ['pdftotext', '-v', 'poppler-utils'],
  ['ps', '-A', 'procps'],
  ['openssl', 'version', 'openssl'],
  ['zsh', '--version', 'zsh'],
  ['fish', '--version', 'fish'],
  ['emacs', '--version', 'emacs-nox'],
  ...(process.platform === 'linux' ? [['strace', '--version', 'strace']] : []),
]

export function ensureR() {
  if (outputOf('R', ['RHOME'])) return
  install(['r-base-core', 'r-base-dev'], 'R', 'install R 4.2 or later from https://cran.r-project.org')
}

export function ensureTestTools() {
  const installed = outputOf('Rscript', ['-e', 'cat(.packages(all.available = TRUE))'])?.split(' ') ?? []
  const packages = TEST_R_PACKAGES.filter((name) => !installed.includes(name))
  if (packages.length > 0) {
    const elsewhere = `run in R: install.packages(c(${packages.map((name) => `"${name}"`).join(', ')}))`
    install(
      packages.map((name) => `r-cran-${name.toLowerCase()}`),
      'R packages for the tests',
      elsewhere,
    )
  }

  const isDebian = outputOf('dpkg', ['--version']) !== undefined
  if (isDebian && outputOf('dpkg', ['--status', ...TEST_DEBIAN_LIBRARIES]) === undefined)
    install(TEST_DEBIAN_LIBRARIES, 'libraries for the tests', 'install OpenBLAS, a shared libpython and ESS')

  const commands = TEST_COMMANDS.filter(([command, argument]) => outputOf(command, [argument]) === undefined)
  if (commands.length > 0) {
    install(
      commands.map(([, , name]) => name),
      'tools for the tests',
      `install ${commands.map(([name]) => name).join(', ')}`,
    )
  }

  if (
    !existsSync(`${PYTHON}/bin/air`) ||
    outputOf(`${PYTHON}/bin/python`, ['-c', `import ${ARROW_PROGRAMS.join()}`]) === undefined
  ) {
    if (outputOf('python3', ['-c', 'import ensurepip']) === undefined)
      install(['python3-venv'], "Python's venv", 'install it')
    run('python3', ['-m', 'venv', '--clear', PYTHON])
    run(`${PYTHON}/bin/pip`, ['install', '--quiet', ...ARROW_PROGRAMS, 'tzdata', AIR])
  }
}

/** Installs with apt as root or in CI. Anyone else is told the command, since it changes their system. */
function install(packages, what, elsewhere) {
  const command = ['apt-get', 'install', '--yes', '--no-install-recommends', ...packages]
  const isRoot = process.getuid?.() === 0
  if (!outputOf('apt-get', ['--version'])) throw new Error(`missing ${what}; ${elsewhere}`)
  if (!isRoot && !process.env.CI) throw new Error(`missing ${what}; run: sudo ${command.join(' ')}`)

  console.error(`Installing ${what}`)
  for (const step of [['apt-get', 'update'], command]) {
    const [program, ...args] = [...(isRoot ? [] : ['sudo']), 'env', 'DEBIAN_FRONTEND=noninteractive', ...step, '-qq']
    run(program, args)
  }
}
