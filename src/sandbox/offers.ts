// What a person may be asked to allow. It is less than the flags allow, since here it is R's code that chooses the target.
import { existsSync, lstatSync } from 'node:fs'
import { basename, delimiter, dirname, isAbsolute, join } from 'node:path'

import { attempt } from '../attempt.js'
import { userFolder } from '../discovery/folders.js'
import { type FileRules, findFileRules, isTempName, type SandboxFolders } from './file-rules.js'
import { isInRange, readHost } from './hosts.js'
import { holdsKeys } from './keys.js'
import { foldersIn, isWithin, realPath } from './paths.js'
import { isAlwaysProtected } from './protection.js'

/** Devices, sockets, other processes and containers' secrets. */
const NO_FILES = ['/dev', '/proc', '/sys', '/run', '/var/run']
/** The system runs or obeys what is in these, and R can have the right to write there, as root does in a container. */
const SYSTEM = /^\/(bin|boot|etc|lib\w*|nix|opt|sbin|snap|usr|var(?!\/tmp(\/|$)))(\/|$)/
/** Where a cloud's machine gets its keys: a link-local address, or one of Alibaba's, Azure's, Oracle's, Amazon's or Google's. */
const METADATA_RANGES = [
  ['169.254.0.0/16', 'fe80::/10'],
  ['100.100.100.200/32', '168.63.129.16/32', '192.0.0.192/32', 'fd00:ec2::/32', 'fd20:ce::254/128'],
].flat()
const METADATA_NAME = /^(metadata(\.google\.internal|\.goog|\.tencentyun\.com)?|instance-data(\..*\.internal)?)$/

/** Only one port of one host. All of loopback's ports would also need another network namespace. */
export function mayOfferHost(target: string): boolean {
  const { name, port } = readHost(target) ?? {}
  return name !== undefined && port !== undefined && !name.includes('*') && !isMetadataHost(name)
}

function isMetadataHost(name: string): boolean {
  return METADATA_NAME.test(name) || METADATA_RANGES.some((range) => isInRange(name, range))
}

export function mayOfferRead(path: string, place: SandboxFolders, rules: FileRules): boolean {
  return isOrdinary(path, place, rules) && !holdsAny(path, rules.hidden) && !holdsKeys(path, rules.homes, place.env)
}

/** `refused` is the path itself or one in it. A yes must let that be written, so it too must be one that nothing runs. */
export function mayOfferWrite(path: string, refused: string, place: SandboxFolders, rules: FileRules): boolean {
  const hidden = rules.hidden.filter((each) => each !== '/')
  if (!isOrdinary(path, place, rules) || SYSTEM.test(path) || isInAny(refused, hidden)) return false
  // The root is hidden from an isolated R, for which leave to write is also new leave to read.
  if (rules.hidden.includes('/') && !mayOfferRead(path, place, rules)) return false
  if (refused.split('/').some((name) => name.startsWith('.') || isAlwaysProtected(name))) return false
  // R looks for a library in `~/R`, and a login shell for programs in `~/bin`, whether or not those exist yet.
  if (rules.homes.some((home) => path === join(home, 'R') || isWithin(path, join(home, 'bin')))) return false
  const folders = foldersAround(path)
  const libraries = librariesOfPrograms(place).filter((each) => !isInAny(each, rules.write))
  if (folders.some(isRLibrary) || isInAny(path, libraries) || holdsAny(path, libraries)) return false
  // If all the folders around it were writable, these would be the paths to protect in them.
  const around = attempt(() => findFileRules(place, { read: [], write: folders, isolate: false }))
  return around !== undefined && !isInAny(refused, [...around.protected, ...rules.protected])
}

/** A file or a folder that is named without links, and is neither a whole home folder, nor arf's or another session's. */
function isOrdinary(path: string, { env }: SandboxFolders, { homes }: FileRules): boolean {
  // Only Linux has a supervisor. Seatbelt's rules for paths can't change while R runs.
  if (process.platform !== 'linux' || !isAbsolute(path) || realPath(path) !== path) return false
  const status = attempt(() => lstatSync(path))
  const reserved = [userFolder('data', env), userFolder('data'), ...(env.XDG_RUNTIME_DIR ? [env.XDG_RUNTIME_DIR] : [])]
  return (
    (status?.isFile() === true || status?.isDirectory() === true) &&
    !holdsAny(path, homes) &&
    !isInAny(path, [...NO_FILES, ...reserved.map(realPath)]) &&
    !path.split('/').some(isTempName)
  )
}

/** What the programs on PATH load from beside their own folder. */
function librariesOfPrograms({ env }: SandboxFolders): string[] {
  const programs = (env.PATH ?? '').split(delimiter).filter((path) => isAbsolute(path) && basename(path) === 'bin')
  const beside = programs.flatMap((path) => ['lib', 'lib64', 'libexec'].map((name) => join(dirname(path), name)))
  return beside.filter((path) => existsSync(path)).map(realPath)
}

/** A site's settings or an editor can name a library that no variable does. */
function isRLibrary(folder: string): boolean {
  return foldersIn(folder).some((each) => existsSync(join(each, 'Meta/package.rds')))
}

/** The path itself, and each folder above it. */
function foldersAround(path: string): string[] {
  return path === dirname(path) ? [path] : [path, ...foldersAround(dirname(path))]
}

function isInAny(path: string, folders: string[]): boolean {
  return folders.some((folder) => isWithin(path, folder))
}

function holdsAny(folder: string, paths: string[]): boolean {
  return paths.some((path) => isWithin(path, folder))
}
