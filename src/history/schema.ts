import { customType, sqliteTable, text } from 'drizzle-orm/sqlite-core'

// This is the schema of reedline, the original arf's line editor. Both programs use the same file, so nothing may be
// added to it, not even an index or a `user_version`.

export const APPLICATION_ID = 1151497937

/** For a database that is attached as `file`. SQLite leaves that name out of the schema that it stores. */
export const CREATE_SCHEMA = `
  create table if not exists history (
    id integer primary key autoincrement,
    command_line text not null,
    start_timestamp integer,
    session_id integer,
    hostname text,
    cwd text,
    duration_ms integer,
    exit_status integer,
    more_info text
  ) strict;
  create index if not exists idx_history_time on history(start_timestamp);
  create index if not exists idx_history_cwd on history(cwd);
  create index if not exists idx_history_exit_status on history(exit_status);
  create index if not exists idx_history_cmd on history(command_line);
`

// The driver is set to return every integer as a bigint, since session ids pass 2^53. `int53` converts the others back.
const int64 = customType<{ data: bigint; driverData: bigint }>({ dataType: () => 'integer' })
const int53 = customType<{ data: number; driverData: bigint }>({ dataType: () => 'integer', fromDriver: Number })

export const history = sqliteTable('history', {
  id: int53('id'),
  command: text('command_line').notNull(),
  startedAt: int53('start_timestamp'),
  sessionId: int64('session_id'),
  hostname: text('hostname'),
  cwd: text('cwd'),
  durationMs: int53('duration_ms'),
  exitStatus: int53('exit_status'),
  moreInfo: text('more_info'),
})
