import { createRequire } from 'node:module'

/** A SQLite that arf has no part in. Version 13 of the package needs Node-API 10, and version 12 is built for the Node that installed it. */
export const Sqlite = createRequire(import.meta.url)(
  Number(process.versions.napi) >= 10 ? 'better-sqlite3' : 'better-sqlite3-12',
)
