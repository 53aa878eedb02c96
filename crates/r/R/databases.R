# Databases on disk that were open at a checkpoint. A copy has lost their descriptors and locks, but the database's library
# doesn't know that. It would give a new connection the old one's cache and locks, and could write to the file's log by name.
# So the copy closes them before any other code runs.

# Pairs of an object and its finalizer. DBI keeps no list of connections, but these drivers give each a finalizer.
finalized <- NULL

note_finalized <- function(pairs) finalized <<- pairs

# Takes the entries that `note_lost()` noted, and returns them with each database's files as one entry.
close_lost_databases <- function(entries) {
  pairs <- as.list(finalized)
  finalized <<- NULL
  is_duckdb <- names(entries) == "duckdb"
  if (any(is_duckdb)) {
    close_duckdb_files(pairs)
  }
  names(entries)[is_duckdb] <- "database"
  for (path in close_sqlite_files(pairs, entries[names(entries) == "file"])) {
    entries <- c(entries[!entries %in% paste0(path, c("", "-wal", "-shm", "-journal"))], database = path)
  }
  entries
}

# SQLite shares one record of a file's locks among a process's connections (`unixInodeInfo` in `os_unix.c`), and forgets it
# with the last of them. Closing writes nothing, since it can't get a lock. Returns the paths of the databases.
close_sqlite_files <- function(pairs, lost_files) {
  if (!isNamespaceLoaded("RSQLite")) {
    return(character())
  }
  paths <- character()
  for (pair in pairs) {
    # RSQLite's `dbConnect()` makes the finalizer beside its result.
    home <- environment(pair[[2L]])
    if (!identical(topenv(home), asNamespace("RSQLite"))) {
      next
    }
    connection <- home$conn
    if (!inherits(connection, "SQLiteConnection") || !DBI::dbIsValid(connection)) {
      next
    }
    path <- sqlite_path(connection, lost_files)
    if (is.na(path)) {
      next
    }
    # A query that has not been cleared would keep the database open.
    result <- connection@ref$result
    if (!is.null(result)) {
      suppressWarnings(DBI::dbClearResult(result))
    }
    suppressWarnings(DBI::dbDisconnect(connection))
    paths <- c(paths, path)
  }
  unique(paths)
}

# The connection has the name that it was given, which may be relative to an earlier working folder.
sqlite_path <- function(connection, lost_files) {
  name <- sub("^file:([^?]*).*", "\\1", connection@dbname)
  databases <- unname(sub("-(wal|shm)$", "", lost_files))
  c(intersect(normalizePath(name, mustWork = FALSE), databases), databases[basename(databases) == basename(name)])[1L]
}

# Otherwise a DuckDB file is an obstacle to a fork, like any file that is locked for writing.
can_close_duckdb <- function() {
  needed <- c("driver_registry", "duckdb_connection", "duckdb_convert_opts", "rapi_disconnect", "rapi_shutdown")
  isNamespaceLoaded("duckdb") && all(vapply(needed, exists, NA, envir = asNamespace("duckdb"), inherits = FALSE))
}

close_duckdb_files <- function(pairs) {
  duckdb <- asNamespace("duckdb")
  finalized_by <- function(finalizer) lapply(Filter(function(pair) identical(pair[[2L]], finalizer), pairs), `[[`, 1L)
  # These fail for an instance or a connection that has been closed.
  or_null <- function(code) tryCatch(code, error = function(error) NULL)

  connection <- NULL
  for (instance in finalized_by(duckdb$rapi_shutdown)) {
    driver <- methods::new(methods::getClass("duckdb_driver", where = duckdb), database_ref = instance)
    opened <- or_null(duckdb$duckdb_connection(driver, FALSE, duckdb$duckdb_convert_opts()))
    if (!is.null(opened)) cut_off_duckdb(connection <- opened)
  }
  # What the instance has cached may be older than the file.
  for (reference in if (!is.null(connection)) finalized_by(duckdb$rapi_disconnect)) {
    connection@conn_ref <- reference
    if (NROW(or_null(duckdb_files(connection))) > 0L) DBI::dbDisconnect(connection)
  }
  # `duckdb()` would hand out the old instance for the same path.
  registry <- duckdb$driver_registry
  rm(list = Filter(function(path) !registry[[path]]@read_only, names(registry)), envir = registry)
}

# An instance that was opened on a file loses all access to files. One in memory only loses the files that are attached.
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
}

# The files that the connection's instance has open for writing.
duckdb_files <- function(connection) {
  DBI::dbGetQuery(
    connection,
    "SELECT database_name AS name, name = current_database() AS is_main FROM duckdb_databases()
     WHERE path IS NOT NULL AND type = 'duckdb' AND NOT readonly"
  )
}
