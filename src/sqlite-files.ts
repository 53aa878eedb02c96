/** A database's own file, and those that SQLite keeps beside it. */
export function filesOfDatabase(path: string): string[] {
  return ['', '-wal', '-shm', '-journal'].map((suffix) => path + suffix)
}
