# Images: the workspace in R's own serialization, for a fresh R to take up. The owner writes an image's header, and R the
# three objects that follow it: a list that says how to set R up, an environment with the variables, and the names of those
# that held pointers.

# An automatic image is made before every request, so it has to be quick.
QUICK_IMAGE_MEGABYTES <- 128
QUICK_IMAGE_OBJECTS <- 5e6

# Appends to `request$path`. Returns NULL if the image was to be quick and can't be.
save_image <- function(request) {
  if (request$is_quick && !is_small()) return(NULL)
  names <- ls(globalenv(), all.names = TRUE)
  variables <- new.env(parent = emptyenv())
  copy_bindings(names, globalenv(), variables)
  pointers <- new.env()
  setup <- describe_setup(names)

  connection <- file(request$path, "ab")
  on.exit(suppressWarnings(close(connection)))
  serialize(setup, connection, xdr = FALSE)
  suppressWarnings(serialize(variables, connection, xdr = FALSE, refhook = pointer_watch(function() pointers$seen <- TRUE)))
  with_pointers <- if (isTRUE(pointers$seen)) Filter(function(name) holds_pointer(name, variables), names)
  serialize(as.character(with_pointers), connection, xdr = FALSE)
  flush(connection)
  # R doesn't report a write that fails as a buffer is flushed, so the owner compares this with the file's size.
  list(end = seek(connection, rw = "write"), lost = as_utf8(c(setup$lost, describe_variables(setup$variables), describe_pointers(with_pointers))))
}

check_image_size <- function(request) if (is_small()) TRUE

place_image <- function(request) {
  # R reports a failure as a warning, which has the reason.
  tryCatch(file.rename(request$from, request$to), warning = function(failure) stop(conditionMessage(failure), call. = FALSE))
  NULL
}

# Reads from `request$path`, past `request$start` bytes. Returns what was lost, in words.
restore_image <- function(request) {
  open_at_start <- function() {
    connection <- file(request$path, "rb", raw = TRUE)
    readBin(connection, "raw", request$start)
    connection
  }
  # The set-up is read twice, since the connection that reads it may have a number that has to be reserved.
  connection <- open_at_start()
  setup <- tryCatch(unserialize(connection), finally = close(connection))
  reserve_connections(setup$connections)
  connection <- open_at_start()
  on.exit(close(connection))
  lost <- restore_setup(unserialize(connection))
  variables <- suppressWarnings(unserialize(connection))
  with_pointers <- unserialize(connection)

  names <- ls(variables, all.names = TRUE)
  # A profile may have made variables that the image's workspace had changed or removed.
  rm(list = ls(globalenv(), all.names = TRUE), envir = globalenv())
  copy_bindings(names, variables, globalenv())
  if (isNamespaceLoaded("data.table")) repair_tables(globalenv(), utils::hashtab("address"))
  for (name in setup$locked) lockBinding(name, globalenv())
  if (any(startsWith(names, ".__"))) methods::cacheMetaData(globalenv())
  if (!is.null(request$seed)) start_new_streams(request$seed)
  as_utf8(c(lost, describe_pointers(with_pointers)))
}

# Unlike any function of R's, this neither forces a promise nor runs an active binding.
copy_bindings <- function(names, from, to) .Internal(importIntoEnv(to, names, from, names))

is_small <- function() {
  fits <- function(used, factor = 1) used["Vcells", 2L] <= factor * QUICK_IMAGE_MEGABYTES && used["Ncells", 1L] <= factor * QUICK_IMAGE_OBJECTS
  used <- gc(verbose = FALSE, full = FALSE)
  # The quick count includes garbage. A full collection is worth its time only if that could be the whole excess.
  fits(used) || fits(used, 8) && fits(gc(verbose = FALSE))
}

describe_setup <- function(names) {
  changed <- Filter(function(name) !identical(getOption(name), options_at_start[[name]]), union(names(options()), names(options_at_start)))
  values <- lapply(structure(changed, names = changed), getOption)
  list(
    version = R.version[c("major", "minor")],
    libraries = .libPaths(),
    namespaces = loadedNamespaces(),
    packages = rev(.packages()),
    attached = setdiff(grep("^package:", search(), value = TRUE, invert = TRUE), c(".GlobalEnv", "Autoloads")),
    # A package makes such an option again when it is loaded.
    options = Filter(function(value) !has_pointer(value), values),
    folder = getwd(),
    connections = setdiff(getAllConnections(), 0:2),
    # Only the names are kept, since the values are often secrets.
    variables = changed_variables(),
    lost = c(
      if (isNamespaceLoaded("grDevices") && grDevices::dev.cur() > 1L) "the open plot",
      if (sink.number() > 0L || sink.number("message") != 2L) "the sink",
      sprintf("the child process %s", strsplit(.Call(C_describe_children), "\n", fixed = TRUE)[[1L]])
    ),
    locked = Filter(function(name) bindingIsLocked(name, globalenv()), names)
  )
}

restore_setup <- function(setup) {
  succeeds <- function(action) !inherits(try(suppressWarnings(suppressPackageStartupMessages(action)), silent = TRUE), "try-error")
  # Packages are built for one version of R.
  if (identical(setup$version, R.version[c("major", "minor")])) .libPaths(setup$libraries)
  missing <- Filter(function(name) !succeeds(loadNamespace(name)), setup$namespaces)
  for (name in setdiff(setup$packages, missing)) {
    if (!succeeds(library(name, character.only = TRUE, warn.conflicts = FALSE))) missing <- c(missing, name)
  }
  refused <- Filter(function(name) !succeeds(options(setup$options[name])), names(setup$options))
  c(
    sprintf("the package %s, which could not be loaded", missing),
    sprintf("%s, which was attached to the search path", setdiff(setup$attached, search())),
    sprintf("the option %s", refused),
    setup$lost,
    # A package sets its variables again when it is loaded.
    describe_variables(setdiff(setup$variables, changed_variables())),
    if (!succeeds(setwd(setup$folder))) sprintf("the working folder %s", setup$folder)
  )
}

# Keeps the connections that stand in for an image's from the garbage collector.
placeholders <- list()

# A variable knows its connection only by number. Each such number is given to a connection that refuses every use, or old
# code would write to whatever is opened next.
reserve_connections <- function(numbers) {
  made <- list()
  while (!all(numbers %in% getAllConnections())) made <- c(made, list(file(nullfile(), raw = TRUE)))
  for (connection in made) {
    if (connection %in% numbers) placeholders <<- c(placeholders, list(.Call(C_put_out_of_use, connection))) else close(connection)
  }
}

# A data.table that has been read back has no room for more columns, so adding one in a function would change only a copy.
# Returns a replacement for `x`, or NULL if it needs none. `visited` is a hash table of environments.
repair_tables <- function(x, visited) {
  if (inherits(x, "data.table") && is.list(x)) return(data.table::setalloccol(x))
  if (typeof(x) == "list") {
    items <- unclass(x)
    places <- which(vapply(items, is.recursive, NA))
    repaired <- lapply(items[places], repair_tables, visited)
    is_new <- !vapply(repaired, is.null, NA)
    if (!any(is_new)) return(NULL)
    items[places[is_new]] <- repaired[is_new]
    return(`oldClass<-`(items, oldClass(x)))
  }
  is_data <- typeof(x) == "environment" && (identical(x, globalenv()) || !nzchar(environmentName(x)))
  if (!is_data || !is.null(utils::gethash(visited, x))) return(NULL)
  utils::sethash(visited, x, TRUE)
  for (name in Filter(function(name) is_plain_variable(name, x), ls(x, all.names = TRUE, sorted = FALSE))) {
    repaired <- repair_tables(mget(name, x), visited)
    if (!is.null(repaired)) overwrite(x, name, repaired[[1L]])
  }
  NULL
}

# Returns a hook for `serialize()` that calls `on_pointer` for each pointer into this process, and changes nothing.
pointer_watch <- function(on_pointer) {
  harmless <- NULL
  # Every S4 class has this placeholder.
  placeholder <- if (isNamespaceLoaded("methods")) asNamespace("methods")$.newExternalptr()
  function(reference) {
    if (typeof(reference) != "externalptr" || identical(reference, harmless) || identical(reference, placeholder)) return(NULL)
    # A data.table has a pointer that leads nowhere. It holds another, to the table, which comes next.
    held <- .Call(C_held_by_empty_pointer, reference)
    if (isFALSE(held)) on_pointer() else harmless <<- held
    NULL
  }
}

has_pointer <- function(value) {
  if (is.atomic(value) && is.null(attributes(value))) return(FALSE)
  nowhere <- file(nullfile(), "wb", raw = TRUE)
  on.exit(close(nowhere))
  callCC(function(leave) {
    suppressWarnings(serialize(value, nowhere, xdr = FALSE, refhook = pointer_watch(function() leave(TRUE))))
    FALSE
  })
}

holds_pointer <- function(name, variables) {
  alone <- new.env(parent = emptyenv())
  copy_bindings(name, variables, alone)
  has_pointer(alone)
}

describe_variables <- function(names) sprintf("the environment variable %s", names)

describe_pointers <- function(names) sprintf("the external pointer or connection in `%s`", as.character(names))
