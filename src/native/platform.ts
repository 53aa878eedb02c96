/** The platforms that have a prebuilt package, as napi-rs names them. */
export const platforms = ['linux-x64-gnu', 'linux-arm64-gnu', 'darwin-x64', 'darwin-arm64', 'win32-x64-msvc']

export const platform = `${process.platform}-${process.arch}${{ linux: '-gnu', win32: '-msvc' }[process.platform as string] ?? ''}`

export function programName(name: string): string {
  return process.platform === 'win32' ? `${name}.exe` : name
}
