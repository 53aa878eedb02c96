# Databases on disk that were open at a checkpoint. A copy has lost their descriptors and locks, but the database's library
# doesn't know that. It would give a new connection the old one's cache and locks, and could write to the file's log by name.
# So the copy closes them before any other code runs.
#
# Neither DBI nor its drivers can list the open connections, so they are found by their finalizers. If a driver changes so
# that this fails, going back still works, and only what is said of the database changes.

# Takes the entries that `note_lost()` noted, and returns them with each database's files as one entry.
close_lost_databases <- function(entries, pairs) {
  is_duckdb <- names(entries) == "duckdb"
  if (any(is_duckdb)) {
    names(entries)[is_duckdb] <- if (or_else(FALSE, close_duckdb_files(pairs))) "database" else "unclosed"
  }
  files <- entries[names(entries) == "file"]
  for (pair in if (length(files) > 0L && isNamespaceLoaded("RSQLite")) pairs) {
    path <- or_else(NULL, close_sqlite_file(pair[[2L]], files))
    if (!is.null(path)) {
      entries <- c(entries[!entries %in% paste0(path, c("", "-wal", "-shm", "-journal"))], database = path)
    }
  }
  entries
}

# SQLite shares one record of a file's locks among a process's connections (`unixInodeInfo` in `os_unix.c`), and forgets it
# with the last of them. Closing writes nothing, since it can't get a lock. Returns the database's path, or NULL.
close_sqlite_file <- function(finalizer, lost_files) {
  # RSQLite's `dbConnect()` makes the finalizer beside its result.
  if (is.null(finalizer) || !identical(topenv(environment(finalizer)), asNamespace("RSQLite"))) {
    return(NULL)
  }
  connection <- environment(finalizer)$conn
  if (!inherits(connection, "SQLiteConnection") || !DBI::dbIsValid(connection)) {
    return(NULL)
  }
  path <- sqlite_path(connection, lost_files)
  if (is.na(path)) {
    return(NULL)
  }
  # A query that has not been cleared would keep the database open. A new one clears it, even if it then fails.
  or_else(NULL, suppressWarnings(DBI::dbGetQuery(connection, "SELECT 1")))
  suppressWarnings(DBI::dbDisconnect(connection))
  path
}

# The connection has the name that it was given, which may be relative to an earlier working folder.
sqlite_path <- function(connection, lost_files) {
  name <- sub("^file:([^?]*).*", "\\1", DBI::dbGetInfo(connection)$dbname)
  databases <- unname(sub("-(wal|shm)$", "", lost_files))
  c(intersect(normalizePath(name, mustWork = FALSE), databases), databases[basename(databases) == basename(name)])[1L]
}

# duckdb's own `duckdb_shutdown()` needs the driver object, and would write to the file. So its internals are needed, and
# without them a DuckDB file is an obstacle to a fork, like any file that is locked for writing.
can_close_duckdb <- function() {
  needed <- c("driver_registry", "duckdb_connection", "duckdb_convert_opts", "rapi_disconnect", "rapi_shutdown")
  isNamespaceLoaded("duckdb") && all(vapply(needed, exists, NA, envir = asNamespace("duckdb"), inherits = FALSE))
}

# Returns whether it found any.
close_duckdb_files <- function(pairs) {
  duckdb <- asNamespace("duckdb")
  finalized_by <- function(finalizer) lapply(Filter(function(pair) identical(pair[[2L]], finalizer), pairs), `[[`, 1L)
  connection <- NULL
  count <- 0L
  for (instance in finalized_by(duckdb$rapi_shutdown)) {
    driver <- methods::new(methods::getClass("duckdb_driver", where = duckdb), database_ref = instance)
    # This fails for an instance that has been closed, as the query below does for a connection.
    opened <- or_else(NULL, duckdb$duckdb_connection(driver, FALSE, duckdb$duckdb_convert_opts()))
    if (!is.null(opened)) count <- count + cut_off_duckdb(connection <- opened)
  }
  # What the instance has cached may be older than the file.
  for (reference in if (!is.null(connection)) finalized_by(duckdb$rapi_disconnect)) {
    connection@conn_ref <- reference
    if (NROW(or_else(NULL, duckdb_files(connection))) > 0L) DBI::dbDisconnect(connection)
  }
  # `duckdb()` would hand out the old instance for the same path.
  registry <- duckdb$driver_registry
  rm(list = Filter(function(path) !registry[[path]]@read_only, names(registry)), envir = registry)
  count > 0L
}

# An instance that was opened on a file loses all access to files. One in memory only loses the files that are attached.
# Returns how many files that was.
cut_off_duckdb <- function(connection) {
  on.exit(DBI::dbDisconnect(connection))
  run <- function(...) DBI::dbExecute(connection, paste(...))
  files <- duckdb_files(connection)
  if (nrow(files) > 0L) {
    run("PRAGMA disable_checkpoint_on_shutdown")
  }
  if (any(files$is_main)) {
    run("SET disabled_filesystems = 'LocalFileSystem'")
  }
  for (name in files$name[!files$is_main]) {
    run("DETACH", DBI::dbQuoteIdentifier(connection, name))
  }
  nrow(files)
}

# The files that the connection's instance has open for writing.
duckdb_files <- function(connection) {
  DBI::dbGetQuery(
    connection,
    "SELECT database_name AS name, name = current_database() AS is_main FROM duckdb_databases()
     WHERE path IS NOT NULL AND type = 'duckdb' AND NOT readonly"
  )
}
