// The variables that R gets, from the environment and from the user's `.Renviron`.
import { existsSync, readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'

import { attempt } from '../attempt.js'
import { isSecretVariable } from '../secrets/variables.js'
import { expandHome, isWithin, realPath } from './paths.js'

const GIT_SETTING = /^GIT_CONFIG_(KEY|VALUE)_(\d+)$/
/** One setting, which goes on after a line that ends in a backslash. */
const SETTING = /^[ \t]*([^\s#=][^=\n]*?)[ \t]*=[ \t]*((?:.*\\\n)*.*)$/gm

export interface RenvironSetting {
  name: string
  /** As it is written, with any quotes and references. */
  value: string
}

/**
 * Returns the settings that hold secrets. Git takes a setting of its own from a pair of variables, `GIT_CONFIG_KEY_0`
 * and `GIT_CONFIG_VALUE_0`, so such a pair is judged as one.
 */
export function findSecrets(settings: RenvironSetting[]): Set<RenvironSetting> {
  const values = new Map(settings.map(({ name, value }) => [name, value]))
  const isSecretPair = (index: string) => {
    const [key = '', value = ''] = ['KEY', 'VALUE'].map((half) => values.get(`GIT_CONFIG_${half}_${index}`))
    return isSecretVariable(key, value)
  }
  const isSecret = ({ name, value }: RenvironSetting) => {
    const [, half, index = ''] = GIT_SETTING.exec(name) ?? []
    return isSecretVariable(name, value) || (half === 'VALUE' && isSecretPair(index))
  }
  return new Set(settings.filter(isSecret))
}

/** Git refuses to run if a half of one of its pairs is missing, so a withheld pair becomes one that means nothing. */
export function standInsFor(withheld: string[]): Record<string, string> {
  const indexes = withheld.flatMap((name) => GIT_SETTING.exec(name)?.[2] ?? [])
  return Object.fromEntries(
    indexes.flatMap((index) => [
      [`GIT_CONFIG_KEY_${index}`, 'arf.withheld'],
      [`GIT_CONFIG_VALUE_${index}`, 'true'],
    ]),
  )
}

/**
 * Reads the file that R would, as `?Startup` describes it. A project's may have come with a download, so it isn't trusted
 * to lead elsewhere or to say what R needs.
 */
export function readRenviron(
  env: NodeJS.ProcessEnv,
  cwd: string,
  home: string,
): { path: string; settings: RenvironSetting[]; isTrusted: boolean } {
  const [ofProject, ofUser] = [join(cwd, '.Renviron'), join(home, '.Renviron')]
  const isOfProject = !env.R_ENVIRON_USER && existsSync(ofProject) && realPath(ofProject) !== realPath(ofUser)
  const path = isOfProject ? ofProject : resolve(cwd, expandHome(env.R_ENVIRON_USER || ofUser, home))
  const mayRead = !isOfProject || isWithin(realPath(path), cwd)
  return { path, settings: mayRead ? readSettings(path) : [], isTrusted: !isOfProject }
}

/** Reads the site's file, which R reads before the user's. `defaults` are those of R's own file, which comes first of all. */
export function readSiteRenviron(
  env: NodeJS.ProcessEnv,
  rHome: string,
  cwd: string,
  home: string,
): { path: string; settings: RenvironSetting[]; defaults: RenvironSetting[] } {
  const path = env.R_ENVIRON ? resolve(cwd, expandHome(env.R_ENVIRON, home)) : join(rHome, 'etc/Renviron.site')
  return { path, settings: readSettings(path), defaults: readSettings(join(rHome, 'etc/Renviron')) }
}

function readSettings(path: string): RenvironSetting[] {
  // R too goes without a file that it can't read.
  const text = attempt(() => readFileSync(path, 'utf8')) ?? ''
  const lines = text.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n')
  return [...lines.matchAll(SETTING)].map(([, name = '', value = '']) => ({ name, value }))
}

/** Returns the variables as they are once R has read the settings. */
export function applySettings(env: NodeJS.ProcessEnv, settings: RenvironSetting[]): NodeJS.ProcessEnv {
  const result = { ...env }
  for (const { name, value } of settings) {
    const expand = (_: string, variable: string, fallback = '') => result[variable] || fallback
    result[name] = value
      .replace(/\$\{(\w+)(?::?-([^}]*))?\}/g, expand)
      .trim()
      .replace(/["']/g, '')
  }
  return result
}
