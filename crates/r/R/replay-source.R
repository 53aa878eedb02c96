# Turning a session's steps into the statements of a script. All but `write_script()` run in the session's R, or in a copy of it.

LONGEST_INLINE_DATA <- 2000L
ATTACHING_WRAPPERS <- c("suppressPackageStartupMessages", "suppressMessages", "suppressWarnings", "invisible")

survey_workspace <- function(request) {
  attached <- setdiff(
    grep("^package:", search(), value = TRUE),
    paste0("package:", c("base", getOption("defaultPackages")))
  )
  loaded <- Filter(function(name) !identical(getNamespaceVersion(name)[[1L]], r_version()), loadedNamespaces())
  list(
    loaded = loaded,
    versions = vapply(loaded, getNamespaceVersion, "", USE.NAMES = FALSE),
    name = as_utf8(normalizePath(as.character(request$name), "/", FALSE)),
    path = as_utf8(path.expand(as.character(request$path))),
    folder = as_utf8(getwd()),
    variables = as_utf8(ls(globalenv(), all.names = TRUE)),
    packages = rev(sub("^package:", "", attached)),
    is_file = !is.null(request$name) && utils::file_test("-f", request$name),
    is_path_taken = !is.null(request$path) && is_taken(request$path)
  )
}

is_taken <- function(path) file.exists(path) || isTRUE(nzchar(Sys.readlink(path), keepNA = TRUE))

# Describes the statements of `request$code`. The places come from `request$outline`, which is the same code in ASCII, since R
# miscounts the bytes of other text.
split_statements <- function(request) {
  split <- function() {
    places <- attr(parse(text = request$outline, keep.source = TRUE), "srcref")
    unname(Map(describe_statement, as.list(parse(text = request$code, keep.source = FALSE)), places))
  }
  or_else(list(), suppressWarnings(split()))
}

describe_statement <- function(statement, place) {
  assigns <- packages <- character()
  walk <- function(code, is_global) {
    name <- callee_of(code)
    if (name %in% c("::", ":::")) {
      packages <<- c(packages, as.character(code[[2L]]))
    }
    if (name == "<<-" || is_global && name %in% c("<-", "=", "for", "assign") && length(code) > 1L) {
      target <- code[[2L]]
      while (is.call(target) && length(target) > 1L) {
        target <- target[[2L]]
      }
      assigns <<- c(assigns, as.character(target)[1L])
    }
    if (is_global && name == "rm") {
      assigns <<- c(assigns, all.vars(code))
    }
    for (part in Filter(is.call, as.list(code))) {
      walk(part, is_global && name != "function")
    }
  }
  if (is.call(statement)) {
    walk(statement, TRUE)
  }
  while (callee_of(statement) %in% ATTACHING_WRAPPERS && length(statement) == 2L) {
    statement <- statement[[2L]]
  }
  list(
    # The lines as they were parsed, whatever a `#line` directive says, and the characters in those lines.
    place = as.double(unclass(place)[c(7L, 2L, 8L, 4L)]),
    callee = as_utf8(callee_of(statement)),
    assigns = as_utf8(unique(assigns)),
    packages = as_utf8(unique(packages))
  )
}

callee_of <- function(code) if (is.call(code) && is.name(code[[1L]])) as.character(code[[1L]]) else ""

# Returns the code for a client's `set` or `call`, or with no data for a variable as it is now. Data that is not short goes to the
# file `request$path`, which the code knows as `request$shown`.
write_as_code <- function(request) {
  reading <- call("readRDS", request$shown)
  if (request$kind == "call") {
    whole <- call_function(request)
    value <- as.list(whole)[-1L]
    parts <- lapply(value, function(part) if (is.name(part)) part else inline_value(part))
    is_short <- !any(vapply(parts, is.null, NA) & !vapply(value, is.null, NA))
    inline <- if (is_short) as.call(c(whole[[1L]], parts))
    code <- if (is_short) inline else call("do.call", whole[[1L]], reading)
  } else {
    value <- if (is.null(request$serialized)) get(request$name, globalenv()) else given_value(request)
    inline <- inline_value(value)
    is_short <- is.null(value) || !is.null(inline)
    code <- call("<-", as.name(request$name), if (is_short) inline else reading)
  }
  if (!is_short) {
    saveRDS(value, request$path, compress = FALSE)
  }
  text <- deparse(code, 100L, TRUE, control = digits_for(code))
  list(code = as_utf8(paste(trimws(text, "right"), collapse = "\n")), has_file = !is_short)
}

# Returns an expression that gives just this value, or NULL if there is no short one.
inline_value <- function(value) {
  is_data <- is.atomic(value) || is.list(value) || is.language(value)
  if (!is_data || utils::object.size(value) > 20L * LONGEST_INLINE_DATA) {
    return(NULL)
  }
  for (digits in list(NULL, "digits17")) {
    text <- deparse(value, 500L, TRUE, control = c("keepNA", "keepInteger", "niceNames", "showAttributes", digits))
    code <- if (sum(nchar(text, "bytes")) <= LONGEST_INLINE_DATA) or_else(NULL, str2lang(paste(text, collapse = "\n")))
    # Running data that is code could do anything.
    is_literal <- all(
      all.names(code) %in% c("c", "list", "structure", ":", "-", "as.raw", "character", "numeric", "logical")
    )
    if (!is.null(code) && is_literal && identical(eval(code, baseenv()), value)) {
      return(code)
    }
  }
}

# Most numbers read best with 15 digits, and some need 17 to be the same number.
digits_for <- function(code) {
  plain <- c("keepNA", "keepInteger", "niceNames")
  if (identical(str2lang(paste(deparse(code, 500L, TRUE, plain), collapse = "\n")), code)) {
    plain
  } else {
    c(plain, "digits17")
  }
}

# No file is ever replaced.
write_script <- function(request) {
  paths <- c(request$data_paths, request$path)
  for (path in Filter(is_taken, paths)) {
    stop(path, " exists already", call. = FALSE)
  }
  for (at in seq_along(paths)) {
    dir.create(dirname(paths[at]), FALSE, recursive = TRUE)
    is_written <- tryCatch(
      if (at < length(paths)) {
        file.copy(request$data_sources[at], paths[at], copy.mode = FALSE)
      } else {
        is.null(writeBin(charToRaw(request$text), paths[at]))
      },
      warning = function(warning) stop(conditionMessage(warning), call. = FALSE)
    )
    if (!is_written) stop(paths[at], " could not be written", call. = FALSE)
  }
  NULL
}
