/** Code as R's parser should see it: a file's byte order mark and Windows line ends are not part of it. */
export function normalizeCode(code: string): string {
  return code
    .replace(/^\uFEFF/, '')
    .replaceAll('\r\n', '\n')
    .toWellFormed()
}
