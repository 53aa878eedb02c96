# R's part in a checkpoint that is a fork: what is noted before it, and what a woken copy puts right. `src/copy` has the rest.

data_table_threads <- NULL
# What `src/copy` found that a copy can't have. Each entry is a kind and a name, with a tab between them.
lost_entries <- character()

# Returns why a fork would not be safe, or NULL.
prepare_to_copy <- function() {
  # A fork would share the one connection to the display with the original, and R can't open another.
  if (any(grepl("^X11", unlist(.Devices)))) return("R has a graphics window open")
  # data.table drops to one thread in a fork.
  data_table_threads <<- if (isNamespaceLoaded("data.table")) data.table::getDTthreads()
  NULL
}

note_lost <- function(entry) lost_entries <<- c(lost_entries, entry)

# The first request to a woken copy. It returns what was lost, in words. `request$seed` is given for a new random stream.
finish_waking <- function(request) {
  entries <- lost_entries
  lost_entries <<- character()
  if (!is.null(data_table_threads)) data.table::setDTthreads(data_table_threads)
  if (!is.null(request$seed)) start_new_streams(request$seed)
  connections <- lose_connections()
  reattach_editor()
  as_utf8(describe_lost(entries, connections, reopen_devices()))
}

# For a copy that runs beside the original, and has forgotten its finalizers.
begin_branch <- function() {
  watch_for_quit()
  # parallel chose its port when it was loaded, and two branches can't both listen there.
  if (isNamespaceLoaded("parallel") && !nzchar(Sys.getenv("R_PARALLEL_PORT"))) {
    asNamespace("parallel")$setDefaultClusterOptions(port = 11000L + Sys.getpid() %% 1000L)
  }
}

start_new_streams <- function(seed) {
  # Without a seed yet, R will make one from the time and the process.
  if (exists(".Random.seed", globalenv(), inherits = FALSE)) set.seed(seed)
  # `mcparallel()` takes its streams from a copy of the seed that it made earlier.
  if (isNamespaceLoaded("parallel") && .Platform$OS.type == "unix") parallel::mc.reset.stream()
  run_python("import sys
for name in ('random', 'numpy.random'):
    if name in sys.modules: sys.modules[name].seed()")
}

# Puts out of use the connections that write to a file or lead to another process, and returns their summaries.
lose_connections <- function() {
  numbers <- setdiff(getAllConnections(), 0:2)
  summaries <- lapply(numbers, function(number) summary(getConnection(number)))
  is_lost <- vapply(summaries, NA, FUN = function(about) {
    is_file <- about$class %in% c("file", "gzfile", "bzfile", "xzfile", "zstdfile", "gzcon")
    is_shared <- about$class %in% c("pipe", "fifo", "sockconn", "servsockconn", "url", "url-libcurl")
    about$opened == "opened" && (is_shared || is_file && about$`can write` == "yes") || about$class == "servsockconn"
  })
  # Nothing at all could be printed under a sink that is lost.
  if (sink.number("message") %in% numbers[is_lost]) sink(type = "message")
  while (sink.number() > 0L && as.integer(stdout()) %in% numbers[is_lost]) sink()
  # Ending a sink closes a file that the sink opened.
  for (number in intersect(numbers[is_lost], getAllConnections())) .Call(C_put_out_of_use, getConnection(number))
  summaries[is_lost]
}

# The default devices' figures move to new devices, and the user's own devices that write files are put out of use.
# Returns how the names of the default devices' files begin, since those are no loss, and the paths of the others.
reopen_devices <- function() {
  if (!isNamespaceLoaded("grDevices") || grDevices::dev.cur() == 1L) return(list())
  current <- grDevices::dev.cur()
  own_files <- lost_paths <- character()
  for (number in grDevices::dev.list()) {
    grDevices::dev.set(number)
    path <- attr(.Device, "filepath")
    watched <- .Call(C_describe_device)
    if (is.null(watched)) {
      if (isTRUE(nzchar(path))) .Call(C_lose_device)
      lost_paths <- c(lost_paths, Filter(nzchar, path))
    } else if (isTRUE(nzchar(path))) {
      own_files <- c(own_files, sub("-%03d.*", "", basename(path)), if (!is.environment(watched)) "pdf")
      figure <- grDevices::recordPlot()
      grDevices::dev.off()
      if (is.environment(watched)) open_own_device(watched$image, watched$opened_in) else reopen_screen()
      replay(figure)
      if (number == current) current <- grDevices::dev.cur()
    }
  }
  grDevices::dev.set(current)
  list(own_files = own_files, lost_paths = lost_paths)
}

describe_lost <- function(entries, connections, devices) {
  kinds <- sub("\t.*", "", entries)
  names <- sub("^[^\t]*\t", "", entries)
  files <- unique(names[kinds == "file"])
  files <- Filter(function(path) !any(startsWith(basename(path), as.character(devices$own_files))), files)
  # A device such as `png()` opens its file only when a page is finished.
  unopened <- Filter(function(path) !basename(path) %in% basename(files), as.character(devices$lost_paths))

  linked <- Filter(function(about) !grepl("file$|^gzcon$", about$class), connections)
  unnamed <- length(unique(names[kinds %in% c("socket", "pipe")])) - length(linked)
  c(
    sprintf("the file %s, which was open for writing", files),
    sprintf("the graphics device for %s", unopened),
    vapply(linked, function(about) sprintf("the connection %s (%s)", about$description, about$class), ""),
    if (unnamed > 0L) sprintf("%d socket%s or pipe%2$s that a package had open", unnamed, if (unnamed > 1L) "s" else ""),
    sprintf("the descriptor %s", unique(names[kinds == "other"])),
    sprintf("the child process %s", names[kinds == "process"])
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
  while (sink.number() > 0L) sink()
  close_where <- function(is_wanted) {
    connections <- lapply(setdiff(getAllConnections(), 0:2), getConnection)
    for (connection in connections) if (is_wanted(summary(connection))) try(close(connection), silent = TRUE)
  }
  close_where(function(about) grepl("file$|^gzcon$", about$class))
  run_python("import gc, io
for file in gc.get_objects():
    try:
        if issubclass(type(file), io.IOBase): file.flush()
    except Exception: pass")
  # These come last, since closing a pipe waits for its program, and the owner waits only for a moment.
  close_where(function(about) about$class == "pipe" && about$`can write` == "yes")
  NULL
}

# Does nothing unless Python has been started.
run_python <- function(code) {
  if (isNamespaceLoaded("reticulate") && reticulate::py_available()) reticulate::py_run_string(code, local = TRUE)
}

# In a copy, later has lost the thread that tells it when a callback is due. These stand in for that thread.
seconds_until_later <- function() if (isNamespaceLoaded("later")) later::next_op_secs() else Inf
run_later <- function() if (seconds_until_later() <= 0) later::run_now()
