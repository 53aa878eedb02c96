import { homedir } from 'node:os'
import { isAbsolute, join } from 'node:path'

const locations = {
  config: { xdg: 'XDG_CONFIG_HOME', linux: '.config', darwin: 'Library/Application Support', win32: 'APPDATA' },
  data: { xdg: 'XDG_DATA_HOME', linux: '.local/share', darwin: 'Library/Application Support', win32: 'APPDATA' },
  cache: { xdg: 'XDG_CACHE_HOME', linux: '.cache', darwin: 'Library/Caches', win32: 'LOCALAPPDATA' },
}

/** arf's folder among the user's own. These are the original arf's, so that the two find each other's files. */
export function userFolder(kind: keyof typeof locations, env = process.env): string {
  const { xdg, linux, darwin, win32 } = locations[kind]
  const home = env.HOME || homedir()
  if (process.platform === 'darwin') return join(home, darwin, 'arf')
  if (process.platform === 'win32') return join(env[win32] ?? homedir(), 'arf')
  return join(absoluteFromEnv(xdg, env) ?? join(home, linux), 'arf')
}

/** The workspaces and pages that outlast a model's session. Every sandbox hides it. */
export function keptFolder(env = process.env): string {
  return join(userFolder('data', env), 'kept')
}

export function sessionsFolder(): string {
  return process.env.ARF_IPC_SESSIONS_DIR || join(userFolder('cache'), 'sessions')
}

/** Returns the variable only if it is an absolute path. The XDG specification says to ignore a relative one. */
export function absoluteFromEnv(name: string, env = process.env): string | undefined {
  const path = env[name]
  return path && isAbsolute(path) ? path : undefined
}
