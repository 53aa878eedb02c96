# Watching what each statement reads and changes, as a session's code runs again in a fresh R. Between statements every global
# variable is turned into a promise, which notes that it has been forced. So a read counts however it came about.

# The variables' `values` and `digests`, those that are `mutable` or `handles`, those that have been `read`, and the `settings`.
watched_run <- NULL

SETTING_FUNCTIONS <- c(
  "options",
  "Sys.setenv",
  "Sys.unsetenv",
  "Sys.setlocale",
  "setwd",
  "RNGkind",
  ".libPaths",
  "attach"
)

begin_trace <- function(request) {
  watched_run <<- list2env(list(values = new.env(), digests = numeric(), search = search()))
  watched_run$read <- watched_run$unwatched <- watched_run$mutable <- watched_run$handles <- character()
  observe_statement(list(code = "", has_failed = FALSE))
  NULL
}

# Call after each statement. `request$files` are those that have been written so far.
observe_statement <- function(request) {
  run <- watched_run
  names <- unique(all.names(or_else(NULL, str2expression(request$code))))
  # A statement that failed would have read more, and `exists()` forces nothing.
  named <- if (request$has_failed) names else intersect(names, run$unwatched)
  if ("exists" %in% names) {
    named <- c(named, Filter(function(name) grepl(name, request$code, fixed = TRUE), names(run$values)))
  }
  reads <- union(run$read, named)
  for (value in mget(reads, run$values, ifnotfound = list(NULL))) {
    names <- union(
      names,
      if (typeof(value) == "closure") {
        all.names(body(value))
      } else if (is.language(value)) {
        all.names(value)
      }
    )
  }
  handles <- intersect(reads, run$handles)
  is_database <- function(name) inherits(run$values[[name]], "DBIConnection")
  is_count <- is.numeric(.Last.value) && length(.Last.value) == 1L && any(vapply(handles, is_database, NA))
  changes <- observe_variables(reads)
  c(
    list(
      reads = as_utf8(reads),
      handles = as_utf8(handles),
      is_count = is_count,
      grown = as_utf8(observe_files(as.character(request$files))),
      is_diverted = any(lengths(describe_diversions()) > 0L)
    ),
    changes,
    observe_packages(names),
    observe_settings(names)
  )
}

observe_variables <- function(reads) {
  run <- watched_run
  names <- setdiff(ls(globalenv(), all.names = TRUE, sorted = FALSE), ".Random.seed")
  removed <- setdiff(c(names(run$values), run$unwatched), names)
  rm(list = intersect(removed, names(run$values)), envir = run$values)
  is_lazy <- function(name) !is_plain_variable(name, globalenv())
  lazy <- Filter(is_lazy, names)
  touched <- setdiff(names, c(lazy, run$unwatched))
  is_kept <- function(name) name %in% run$read && identical(run$values[[name]], globalenv()[[name]], num.eq = FALSE)
  assigned <- Filter(Negate(is_kept), touched)
  list2env(mget(assigned, globalenv()), run$values)
  digest_variables(assigned)
  # Another variable may be the same table or environment as one that was changed in place.
  mutated <- digest_variables(intersect(setdiff(reads, c(assigned, removed)), run$mutable))
  if (length(mutated) || any(assigned %in% intersect(reads, run$mutable))) {
    mutated <- c(mutated, digest_variables(setdiff(run$mutable, c(reads, assigned, removed))))
  }
  run$mutable <- setdiff(run$mutable, removed)

  # R keeps its S4 classes and methods under names that start with `.__`.
  unwatchable <- Filter(function(name) startsWith(name, ".__") || bindingIsLocked(name, globalenv()), touched)
  made_lazy <- setdiff(lazy, c(names(run$values), run$unwatched))
  run$unwatched <- setdiff(c(run$unwatched, made_lazy, unwatchable), removed)
  lapply(setdiff(touched, unwatchable), watch_variable)
  run$read <- character()
  writes <- c(assigned, mutated, made_lazy)
  list(
    writes = as_utf8(writes),
    digests = unname(run$digests[writes]),
    mutated = as_utf8(mutated),
    removed = as_utf8(removed)
  )
}

watch_variable <- function(name) delayedAssign(name, note_read(name), assign.env = globalenv())

note_read <- function(name) {
  watched_run$read <- c(watched_run$read, name)
  watched_run$values[[name]]
}

# Returns those of the variables whose content is not as it was.
digest_variables <- function(names) {
  run <- watched_run
  before <- run$digests[names]
  for (name in names) {
    reduced <- reduce_value(run$values[[name]], is_digest = TRUE)
    run$digests[name] <- hash_of(reduced$value)
    run$mutable <- c(setdiff(run$mutable, name), if (reduced$is_mutable && !reduced$has_pointer) name)
    run$handles <- c(setdiff(run$handles, name), if (reduced$has_pointer) name)
  }
  names[which(before != run$digests[names])]
}

# Returns the files that were written through a descriptor that an earlier statement had opened.
observe_files <- function(paths) {
  status <- file.info(paths, extra_cols = FALSE)
  states <- structure(paste(status$size, as.double(status$mtime)), names = paths)
  earlier <- watched_run$files
  watched_run$files <- states
  paths[which(states != c(earlier, character())[paths] & !status$isdir)]
}

# `used` are the attached packages that the names were found in. A package that the statement has attached `can_lead` the script
# if no earlier code has found one of its names elsewhere.
observe_packages <- function(names) {
  run <- watched_run
  used <- character()
  attached <- setdiff(search(), run$search)
  can_lead <- !any(run$found %in% unlist(lapply(attached, ls, all.names = TRUE)))
  for (place in search()[-1L]) {
    is_here <- vapply(names, exists, NA, envir = as.environment(place), inherits = FALSE)
    run$found <- union(run$found, setdiff(names[is_here], c("library", "require")))
    # A column can have the name of a package's data, which stays a promise until it is really used.
    is_lazy <- function(name) {
      !bindingIsActive(name, as.environment(place)) && !is_plain_variable(name, as.environment(place))
    }
    used <- c(used, if (!all(vapply(names[is_here], is_lazy, NA))) place)
    names <- names[!is_here]
  }
  is_detached <- !all(run$search %in% search())
  run$search <- search()
  list(used = as_utf8(used), attached = as_utf8(attached), can_lead = can_lead, is_detached = is_detached)
}

observe_settings <- function(names) {
  run <- watched_run
  seed <- globalenv()$.Random.seed
  classes <- grep("^[.]__", ls(globalenv(), all.names = TRUE), value = TRUE)
  settings <- list(options(), Sys.getenv(), Sys.getlocale(), getwd(), RNGkind(), .libPaths(), classes)
  # A package sets options and variables as it loads, and will do so again wherever the script loads it.
  is_by_package <- length(loadedNamespaces()) > length(run$namespaces) && !any(names %in% SETTING_FUNCTIONS)
  observed <- list(
    has_drawn = !identical(seed, run$seed),
    is_setting = !identical(settings, run$settings) && (!is_by_package || !identical(classes, run$classes)),
    has_moved = !identical(getwd(), run$folder)
  )
  list2env(
    list(seed = seed, settings = settings, classes = classes, namespaces = loadedNamespaces(), folder = getwd()),
    run
  )
  observed
}

# The digests that `follow_script()` has taken, with an item for each statement that has ended.
followed_digests <- list()

# For the run that is to prove a script, which changes no variable. `request$names` has the variables to digest after each statement.
follow_script <- function(request) {
  take_digests <- function(...) {
    at <- length(followed_digests) + 1L
    names <- if (at <= length(request$names)) request$names[[at]]
    followed_digests[[at]] <<- vapply(as.character(names), function(name) hash_of(reduce_variable(name, TRUE)$value), 0)
    TRUE
  }
  addTaskCallback(take_digests)
  NULL
}

list_followed_digests <- function(request) lapply(followed_digests, unname)
