# Images: the workspace in R's own serialization, for a fresh R to take up. The owner writes an image's header, and R the
# three objects that follow it: a list that says how to set R up, an environment with the variables, and the names of those
# that held pointers. What else can share objects with the variables is in attributes of that environment.

# An automatic image is made before every request, so it has to be quick. R writes most objects in about three pieces.
QUICK_IMAGE_LIMITS <- c(bytes = 128 * 2^20, pieces = 15e6)

BASE_PACKAGES <- c(
  "base",
  "compiler",
  "datasets",
  "graphics",
  "grDevices",
  "grid",
  "methods",
  "parallel",
  "splines",
  "stats",
  "stats4",
  "tcltk",
  "tools",
  "utils"
)

# Appends to `request$path`.
save_image <- function(request) {
  connection <- NULL
  on.exit(if (!is.null(connection)) suppressWarnings(close(connection)))
  lost <- put_image(function(object, hook) {
    # It is opened only now, so that the image doesn't count it among the workspace's connections.
    if (is.null(connection)) {
      connection <<- file(request$path, "ab")
    }
    serialize(object, connection, xdr = FALSE, refhook = hook)
  })
  flush(connection)
  # R doesn't report a write that fails as a buffer is flushed, so the owner compares this with the file's size.
  list(end = seek(connection, rw = "write"), lost = as_utf8(lost))
}

# Calls `put` with each of the image's objects, and a `refhook` to serialize it with. Returns what the image can't hold, in words.
put_image <- function(put, also_lost = NULL) {
  search_path <- describe_search_path()
  variables <- structure(gather_variables(search_path), methods = registered_methods(), hooks = users_hooks())
  names <- ls(variables, all.names = TRUE)
  setup <- describe_setup(names, search_path)
  setup$lost <- c(setup$lost, also_lost)
  pointers <- new.env()
  watch <- pointer_watch(function() pointers$seen <- TRUE)
  attached <- attached_environments()
  # A variable may refer to an environment on the search path, and must find the one that is attached in its place.
  name_reference <- function(reference) {
    index <- if (is.environment(reference) && !is.null(attr(reference, "name"))) {
      Position(function(place) identical(place, reference), attached)
    }
    if (isTRUE(index > 0L)) as.character(index) else watch(reference)
  }

  put(setup, function(reference) NULL)
  suppressWarnings(put(variables, name_reference))
  with_pointers <- if (isTRUE(pointers$seen)) Filter(function(name) holds_pointer(name, variables), names)
  put(as.character(with_pointers), function(reference) NULL)
  c(
    setup$lost,
    setup$callbacks,
    describe_variables(setup$variables),
    describe_pointers(with_pointers),
    describe_fresh_start(setup)
  )
}

# Methods and hooks are left out, since they are small and slow to find.
check_image_size <- function(request) if (is_quick_to_write(gather_variables(describe_search_path()))) TRUE

place_image <- function(request) {
  # R reports a failure as a warning, which has the reason.
  tryCatch(file.rename(request$from, request$to), warning = function(failure) {
    stop(conditionMessage(failure), call. = FALSE)
  })
  NULL
}

# Reads from `request$path`, past `request$start` bytes. Returns what was lost, in words.
restore_image <- function(request) take_up_image(request)$lost

# `place_variables` puts the image's variables in the global environment. It returns the name that each now has, by its name in
# the image. With `is_adding`, R keeps the packages and hooks that it has. `own_libraries` are searched before the image's.
take_up_image <- function(request, place_variables = replace_variables, is_adding = FALSE, own_libraries = NULL) {
  open_at_start <- function() {
    connection <- file(request$path, "rb", raw = TRUE)
    readBin(connection, "raw", request$start)
    connection
  }
  # The set-up is read twice, since the connection that reads it may have a number that has to be reserved.
  connection <- open_at_start()
  setup <- upgrade_setup(tryCatch(unserialize(connection), finally = close(connection)))
  reserve_connections(setup$connections)
  connection <- open_at_start()
  on.exit(close(connection))
  unserialize(connection)

  is_same_r <- identical(setup$version, R.version[c("major", "minor")])
  if (is_same_r) {
    .libPaths(c(setdiff(own_libraries, setup$libraries), setup$libraries))
  }
  lost <- restore_settings(setup$settings)
  lost_packages <- restore_packages(setup$sources, is_same_r)
  attached <- restore_search_path(setup$search_path, is_adding)
  lost <- c(lost, lost_packages, restore_setup(setup))
  find_attached <- function(index) {
    if (is.environment(attached[[as.integer(index)]])) attached[[as.integer(index)]] else new.env()
  }
  variables <- with_unlimited_cells(suppressWarnings(unserialize(connection, refhook = find_attached)))
  with_pointers <- unserialize(connection)

  placed <- place_variables(variables)
  new_names <- function(names) unname(placed[intersect(names, names(placed))])
  Map(
    function(saved, place) if (is.environment(saved)) copy_environment(saved, place),
    attr(variables, "attached"),
    attached[seq_along(attr(variables, "attached"))]
  )
  restore_methods(attr(variables, "methods"))
  if (!is.null(attr(variables, "hooks"))) {
    restore_hooks(c(attr(variables, "hooks"), if (is_adding) users_hooks()))
  }
  if (isNamespaceLoaded("data.table")) {
    repair_tables(globalenv(), utils::hashtab("address"))
  }
  for (name in new_names(setup$locked)) {
    lockBinding(name, globalenv())
  }
  if (any(startsWith(placed, ".__"))) {
    methods::cacheMetaData(globalenv())
  }
  if (!is.null(request$seed)) {
    start_new_streams(request$seed)
  }
  lost <- c(lost, describe_pointers(new_names(with_pointers)), describe_fresh_start(setup, request$obstacle))
  list(lost = as_utf8(lost), placed = placed, has_all_packages = length(lost_packages) == 0L)
}

replace_variables <- function(variables) {
  names <- ls(variables, all.names = TRUE)
  # A profile may have made variables that the image's workspace had changed or removed.
  rm(list = ls(globalenv(), all.names = TRUE), envir = globalenv())
  copy_bindings(names, variables, globalenv())
  structure(names, names = names)
}

gather_variables <- function(search_path) {
  attached <- Map(
    function(entry, place) if (isTRUE(entry$is_saved)) copy_environment(place),
    search_path,
    attached_environments()
  )
  structure(copy_environment(globalenv()), attached = attached)
}

# Unlike any function of R's, this neither forces a promise nor runs an active binding.
copy_bindings <- function(names, from, to, new_names = names) {
  # Compiled code, such as a loop at top level, leaves numbers unboxed in their bindings until they are read.
  # `do_importIntoEnv` in R's `src/main/envir.c` fails on those.
  mget(names[vapply(names, is_plain_variable, NA, from)], from)
  .Internal(importIntoEnv(to, new_names, from, names))
}

copy_environment <- function(from, to = new.env(parent = emptyenv())) {
  copy_bindings(ls(from, all.names = TRUE, sorted = FALSE), from, to)
  to
}

# The memory in use says little, since a vector is written again for each reference to it.
is_quick_to_write <- function(variables) {
  isTRUE(tryCatch(
    suppressWarnings(.Call(C_count_serialized, variables, QUICK_IMAGE_LIMITS)),
    error = function(past_limit) FALSE
  ))
}

succeeds <- function(action) !inherits(try(suppressWarnings(suppressMessages(action)), silent = TRUE), "try-error")

describe_setup <- function(names, search_path) {
  changed <- Filter(
    function(name) !identical(getOption(name), options_at_start[[name]]),
    union(names(options()), names(options_at_start))
  )
  values <- lapply(structure(changed, names = changed), getOption)
  list(
    version = R.version[c("major", "minor")],
    libraries = .libPaths(),
    sources = describe_packages(),
    search_path = search_path,
    # A package makes such an option again when it is loaded. The options are serialized by themselves, since a function in
    # one would load its package as soon as it was read, before the libraries are set.
    serialized_options = lapply(Filter(function(value) !has_pointer(value), values), serialize, NULL, xdr = FALSE),
    settings = changed_settings(),
    folder = getwd(),
    connections = setdiff(getAllConnections(), 0:2),
    # Only the names are kept, since the values are often secrets.
    variables = changed_variables(),
    callbacks = describe_callbacks(),
    lost = c(
      if (isNamespaceLoaded("grDevices") && grDevices::dev.cur() > 1L) "the open plot",
      if (sink.number() > 0L || sink.number("message") != 2L) "the sink",
      sprintf("the child process %s", strsplit(.Call(C_describe_children), "\n", fixed = TRUE)[[1L]])
    ),
    locked = Filter(function(name) bindingIsLocked(name, globalenv()), names)
  )
}

# Format 1 has only the names of the packages and of the other entries on the search path, and has its options as they are.
upgrade_setup <- function(setup) {
  if (!is.null(setup[["sources"]])) {
    return(setup)
  }
  packages <- lapply(setdiff(setup$packages, "base"), function(name) {
    list(name = paste0("package:", name), package = name)
  })
  c(
    setup,
    list(
      sources = sapply(setup$namespaces, function(name) list(), simplify = FALSE),
      search_path = c(packages, lapply(setup$attached, function(name) list(name = name))),
      serialized_options = lapply(setup$options, serialize, NULL)
    )
  )
}

# Call once the packages are loaded and attached. Returns what was lost, in words.
restore_setup <- function(setup) {
  set_option <- function(name) succeeds(options(lapply(setup$serialized_options[name], unserialize)))
  # A package that could not be loaded has been named already.
  expected <- Filter(function(entry) is.null(entry$package) || isNamespaceLoaded(entry$package), setup$search_path)
  c(
    sprintf(
      "%s, which was attached to the search path",
      setdiff(vapply(expected, function(entry) entry$name, ""), search())
    ),
    sprintf("the option %s", Filter(Negate(set_option), names(setup$serialized_options))),
    setup$lost,
    # A profile or a package sets its own of these again.
    setdiff(setup$callbacks, describe_callbacks()),
    describe_variables(setdiff(setup$variables, changed_variables())),
    if (!succeeds(setwd(setup$folder))) sprintf("the working folder %s", setup$folder)
  )
}

# What a package keeps in its namespace or in C is out of an image's reach, and only the package knows whether that matters.
describe_fresh_start <- function(setup, obstacle = NULL) {
  if (!all(names(setup$sources) %in% BASE_PACKAGES)) {
    paste0(
      "packages' own settings, such as a ggplot2 theme or a future plan, since R is started afresh for an image",
      if (!is.null(obstacle)) sprintf(" (R could not be forked: %s)", obstacle)
    )
  }
}

# Keeps the connections that stand in for an image's from the garbage collector.
placeholders <- list()

# A variable knows its connection only by number. Each such number is given to a connection that refuses every use, or old
# code would write to whatever is opened next.
reserve_connections <- function(numbers) {
  made <- list()
  while (!all(numbers %in% getAllConnections())) {
    made <- c(made, list(file(nullfile(), raw = TRUE)))
  }
  for (connection in made) {
    if (connection %in% numbers) {
      placeholders <<- c(placeholders, list(.Call(C_put_out_of_use, connection)))
    } else {
      close(connection)
    }
  }
}

# A data.table that has been read back has no room for more columns, so adding one in a function would change only a copy.
# Returns a replacement for `x`, or NULL if it needs none. `visited` is a hash table of environments.
repair_tables <- function(x, visited, finish = identity) {
  if (inherits(x, "data.table") && is.list(x)) {
    return(finish(data.table::setalloccol(x)))
  }
  if (typeof(x) == "list") {
    items <- unclass(x)
    places <- which(vapply(items, is.recursive, NA))
    repaired <- lapply(items[places], repair_tables, visited, finish)
    is_new <- !vapply(repaired, is.null, NA)
    if (!any(is_new)) {
      return(NULL)
    }
    items[places[is_new]] <- repaired[is_new]
    return(`oldClass<-`(items, oldClass(x)))
  }
  is_data <- typeof(x) == "environment" && (identical(x, globalenv()) || !nzchar(environmentName(x)))
  if (!is_data || !is.null(utils::gethash(visited, x))) {
    return(NULL)
  }
  utils::sethash(visited, x, TRUE)
  for (name in Filter(function(name) is_plain_variable(name, x), ls(x, all.names = TRUE, sorted = FALSE))) {
    repaired <- repair_tables(mget(name, x), visited, finish)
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
    if (typeof(reference) != "externalptr" || identical(reference, harmless) || identical(reference, placeholder)) {
      return(NULL)
    }
    # A data.table has a pointer that leads nowhere. It holds another, to the table, which comes next.
    held <- .Call(C_held_by_empty_pointer, reference)
    if (isFALSE(held)) {
      on_pointer()
    } else {
      harmless <<- held
    }
    NULL
  }
}

has_pointer <- function(value) {
  if (is.atomic(value) && is.null(attributes(value))) {
    return(FALSE)
  }
  nowhere <- file(nullfile(), "wb", raw = TRUE)
  on.exit(close(nowhere))
  callCC(function(leave) {
    suppressWarnings(serialize(value, nowhere, xdr = FALSE, refhook = pointer_watch(function() leave(TRUE))))
    FALSE
  })
}

holds_pointer <- function(name, variables) {
  if (is_plain_variable(name, variables)) {
    value <- mget(name, variables)
    # Taking a value apart shows a pointer that it would have written out as data, as xgboost's models do.
    return(has_pointer(value) && has_pointer(without_spare_pointers(value)))
  }
  alone <- new.env(parent = emptyenv())
  copy_bindings(name, variables, alone)
  has_pointer(alone)
}

# Leaves out the pointers that an object works without. lme4 makes a fit's again when they are needed, and readr's only
# lead to a list of parsing problems.
without_spare_pointers <- function(x) {
  if (isS4(x) && inherits(x, "merMod")) {
    return(NULL)
  }
  if (typeof(x) != "list") {
    return(x)
  }
  kept <- attributes(x)
  list(lapply(unclass(x), without_spare_pointers), kept[!is.data.frame(x) | names(kept) != "problems"])
}

describe_variables <- function(names) sprintf("the environment variable %s", names)

describe_pointers <- function(names) sprintf("the external pointer or connection in `%s`", as.character(names))
