import { join } from 'node:path'

/** Where a platform keeps R. */
interface Layout {
  /** `library` and `script` are relative to an R_HOME. */
  library: string
  script: string
  usualHomes: string[]
  /** Folders that have a subfolder for each installed version. */
  versionFolders: string[]
  /** The relative paths at which such a subfolder may have its R_HOME. */
  homesWithin: string[]
}

const linux: Layout = {
  library: 'lib/libR.so',
  script: 'bin/R',
  usualHomes: ['/opt/R/current/lib/R', '/usr/lib/R', '/usr/lib64/R', '/usr/local/lib/R'],
  versionFolders: ['/opt/R'],
  homesWithin: ['lib/R', 'lib64/R'],
}

const darwin: Layout = {
  library: 'lib/libR.dylib',
  script: 'bin/R',
  usualHomes: [
    '/Library/Frameworks/R.framework/Resources',
    '/opt/R/arm64/lib/R',
    '/opt/homebrew/lib/R',
    '/usr/local/lib/R',
  ],
  versionFolders: ['/Library/Frameworks/R.framework/Versions', '/opt/R'],
  homesWithin: ['Resources', 'lib/R'],
}

const win32: Layout = {
  library: 'bin/x64/R.dll',
  script: 'bin/R.exe',
  usualHomes: [],
  versionFolders: [
    process.env.ProgramFiles,
    process.env.LOCALAPPDATA && join(process.env.LOCALAPPDATA, 'Programs'),
  ].flatMap((folder) => (folder ? [join(folder, 'R')] : [])),
  homesWithin: ['.'],
}

export const layout = { darwin, win32 }[process.platform as string] ?? linux
