# R's part in a checkpoint that is a fork: what is noted before it, and what a woken copy puts right. `src/copy` has the rest.

# What `src/copy` found that a copy can't have. Each entry is a path, an address or the like, and is named by its kind.
lost_entries <- structure(character(), names = character())

# Pairs of an object and its finalizer. DBI keeps no list of connections, nor curl of pools, but each has a finalizer.
finalized <- NULL

# Returns why a fork would not be safe, or NULL.
prepare_to_copy <- function() {
  # A fork would share the one connection to the display with the original, and R can't open another.
  if (any(grepl("^X11", unlist(.Devices)))) {
    return("R has a graphics window open")
  }
  NULL
}

note_lost <- function(kind, name) lost_entries <<- c(lost_entries, structure(name, names = kind))

note_finalized <- function(pairs) finalized <<- pairs

# For code that calls a package, which may have changed since this was written. That must never make going back fail.
or_else <- function(fallback, code) tryCatch(code, error = function(error) fallback)

# The first request to a woken copy. It returns what was lost, in words. `request$seed` is given for a new random stream.
finish_waking <- function(request) {
  entries <- lost_entries
  lost_entries <<- entries[0L]
  pairs <- as.list(finalized)
  finalized <<- NULL
  if (!is.null(request$seed)) {
    start_new_streams(request$seed)
  }
  entries <- drop_idle_curl_sockets(close_lost_databases(entries, pairs), pairs)
  connections <- lose_connections()
  reattach_editor()
  as_utf8(describe_lost(entries, connections, reopen_devices(entries), or_else(FALSE, reset_daemons())))
}

# For a copy that runs beside the original, and has forgotten its finalizers.
begin_branch <- function() {
  watch_for_quit()
  follow_collections()
  # parallel chose its port when it was loaded, and two branches can't both listen there.
  if (isNamespaceLoaded("parallel") && !nzchar(Sys.getenv("R_PARALLEL_PORT"))) {
    asNamespace("parallel")$setDefaultClusterOptions(port = 11000L + Sys.getpid() %% 1000L)
  }
}

# For a named branch. The main R's `.Last` may save its workspace, and a branch must not write over that as it ends.
forget_last <- function(request) if (exists(".Last", globalenv(), inherits = FALSE)) rm(".Last", envir = globalenv())

start_new_streams <- function(seed) {
  # Without a seed yet, `offer_seed()` will choose a new one.
  offered <<- NULL
  if (exists(".Random.seed", globalenv(), inherits = FALSE)) {
    set.seed(seed)
  }
  # `mcparallel()` takes its streams from a copy of the seed that it made earlier.
  if (isNamespaceLoaded("parallel") && .Platform$OS.type == "unix") {
    parallel::mc.reset.stream()
  }
  run_python(
    "import sys
for name in ('random', 'numpy.random'):
    if name in sys.modules: sys.modules[name].seed()"
  )
}

# libcurl replaces a connection that it only kept for the next request. Between calls, a request can be under way only in an
# R connection, which is named by itself, or in one of the curl package's pools.
drop_idle_curl_sockets <- function(entries, pairs) {
  is_curl <- names(entries) == "curl"
  is_busy_pool <- function(pair) inherits(pair[[1L]], "curl_multi") && length(curl::multi_list(pair[[1L]])) > 0L
  if (any(is_curl) && or_else(TRUE, any(vapply(pairs, is_busy_pool, NA)))) {
    names(entries)[is_curl] <- "socket"
  }
  entries[names(entries) != "curl"]
}

# Puts out of use the connections that write to a file or lead to another process, and returns their summaries.
lose_connections <- function() {
  numbers <- setdiff(getAllConnections(), 0:2)
  summaries <- lapply(numbers, function(number) summary(getConnection(number)))
  is_lost <- vapply(summaries, NA, FUN = function(about) {
    is_file <- about$class %in% c("file", "gzfile", "bzfile", "xzfile", "zstdfile", "gzcon")
    is_shared <- about$class %in% c("pipe", "fifo", "sockconn", "servsockconn", "url", "url-libcurl", "curl")
    about$opened == "opened" && (is_shared || is_file && about$`can write` == "yes") || about$class == "servsockconn"
  })
  # Nothing at all could be printed under a sink that is lost.
  if (sink.number("message") %in% numbers[is_lost]) {
    sink(type = "message")
  }
  while (sink.number() > 0L && as.integer(stdout()) %in% numbers[is_lost]) {
    sink()
  }
  # Ending a sink closes a file that the sink opened.
  for (number in intersect(numbers[is_lost], getAllConnections())) {
    .Call(C_put_out_of_use, getConnection(number))
  }
  summaries[is_lost]
}

# The default devices' figures move to new devices, and the user's own devices that write files are put out of use.
# Returns the default devices' files, since those are no loss, and the paths of the others.
reopen_devices <- function(entries) {
  if (!isNamespaceLoaded("grDevices") || grDevices::dev.cur() == 1L) {
    return(list())
  }
  current <- grDevices::dev.cur()
  own_files <- lost_paths <- character()
  for (number in grDevices::dev.list()) {
    grDevices::dev.set(number)
    path <- attr(.Device, "filepath")
    watched <- .Call(C_describe_device)
    if (is.null(watched)) {
      if (isTRUE(nzchar(path))) {
        .Call(C_lose_device)
      }
      lost_paths <- c(lost_paths, Filter(nzchar, path))
    } else if (is.environment(watched) && !is.null(watched$canvas)) {
      # A canvas is all in memory. Its later pages get new names, to leave the original worker's files alone.
      watched$pattern <- new_page_pattern(watched$image)
    } else if (isTRUE(nzchar(path))) {
      files <- device_files(path, is_screen = !is.environment(watched), entries[names(entries) == "file"])
      for (file in setdiff(files, own_files)) {
        .Call(C_discard_writes, file)
      }
      own_files <- c(own_files, files)
      figure <- grDevices::recordPlot()
      grDevices::dev.off()
      if (is.environment(watched)) {
        open_own_device(watched$image, watched$opened_in)
      } else {
        reopen_screen()
      }
      replay(figure)
      if (number == current) current <- grDevices::dev.cur()
    }
  }
  grDevices::dev.set(current)
  list(own_files = own_files, lost_paths = lost_paths)
}

# Where a console has no display, its screen is `pdf()`, which keeps the open page in a temp file (`PDF_NewPage` in `devPS.c`).
device_files <- function(pattern, is_screen, paths) {
  names <- basename(paths)
  unname(paths[startsWith(names, sub("-%03d.*", "", basename(pattern))) | is_screen & grepl("^pdf[0-9a-f]+$", names)])
}

# mirai would queue tasks for ever for daemons that it can no longer reach. Returns whether there were any.
reset_daemons <- function() {
  profiles <- if (isNamespaceLoaded("mirai")) names(asNamespace("mirai")$..)
  profiles <- Filter(function(profile) !is.null(mirai::nextget("url", .compute = profile)), profiles)
  for (profile in profiles) {
    mirai::daemons(0L, .compute = profile)
  }
  length(profiles) > 0L
}

describe_lost <- function(entries, connections, devices, had_daemons) {
  named <- function(kind) unique(unname(entries[names(entries) == kind]))
  files <- setdiff(named("file"), devices$own_files)
  # A device such as `png()` opens its file only when a page is finished.
  unopened <- Filter(function(path) !basename(path) %in% basename(files), as.character(devices$lost_paths))

  linked <- Filter(function(about) !grepl("file$|^gzcon$", about$class), connections)
  # R's own connections and its child processes are named by themselves, and their pipes and sockets with them.
  has_class <- function(...) any(vapply(linked, function(about) about$class %in% c(...), NA))
  peers <- if (!has_class("sockconn", "url", "url-libcurl")) Filter(nzchar, named("socket"))
  servers <- if (!has_class("servsockconn")) Filter(nzchar, named("server"))
  # The JVM listens there only for tools such as `jstack`.
  servers <- servers[!grepl("/.java_pid", servers, fixed = TRUE)]
  is_explained <- length(linked) > 0L || length(named("process")) > 0L || had_daemons
  has_others <- length(named("pipe")) > 0L || "" %in% c(named("socket"), named("server"))
  others <- named("other")
  c(
    sprintf("the connection to the database %s", named("database")),
    sprintf("the connection to the database %s, which could not be closed; restart R to use it", named("unclosed")),
    sprintf("the file %s, which was open for writing", files),
    sprintf("the graphics device for %s", unopened),
    vapply(linked, function(about) sprintf("the connection %s (%s)", about$description, about$class), ""),
    sprintf("a package's connection to %s", peers),
    sprintf("the server on %s", servers),
    if (has_others && !is_explained) "a package's connection to another program",
    if ("anon_inode:inotify" %in% others) "a package's watch for changes to files",
    sprintf("the device %s", others[startsWith(others, "/")]),
    if (had_daemons) "mirai's daemons, which `daemons()` starts again",
    sprintf("the child process %s", named("process"))
  )
}

# The last request to an R that is being replaced. What it wrote belongs whole in its files, but its finalizers must not
# run, since they could delete what the workspace still needs.
finish_files <- function(request) {
  for (number in if (isNamespaceLoaded("grDevices")) grDevices::dev.list()) {
    grDevices::dev.set(number)
    if (!is.environment(.Call(C_describe_device))) try(grDevices::dev.off(), silent = TRUE)
  }
  sink(type = "message")
  while (sink.number() > 0L) {
    sink()
  }
  close_where <- function(is_wanted) {
    connections <- lapply(setdiff(getAllConnections(), 0:2), getConnection)
    for (connection in connections) {
      if (is_wanted(summary(connection))) try(close(connection), silent = TRUE)
    }
  }
  close_where(function(about) grepl("file$|^gzcon$", about$class))
  run_python(
    "import gc, io
for file in gc.get_objects():
    try:
        if issubclass(type(file), io.IOBase): file.flush()
    except Exception: pass"
  )
  # These come last, since closing a pipe waits for its program, which may never end.
  is_written_pipe <- function(about) about$class == "pipe" && about$`can write` == "yes"
  if (any(vapply(getAllConnections(), function(number) is_written_pipe(summary(getConnection(number))), NA))) {
    # A worker that was started after a pipe has inherited it, and keeps its program from seeing the end.
    close_where(function(about) about$class == "sockconn")
    or_else(FALSE, reset_daemons())
    close_where(is_written_pipe)
  }
  NULL
}

# Does nothing unless Python has been started.
run_python <- function(code) {
  if (isNamespaceLoaded("reticulate") && reticulate::py_available()) reticulate::py_run_string(code, local = TRUE)
}
