# Making a copy of the workspace into the process of one script.

# Whether this R's stdin can be that of the script's caller.
has_callers_input <- FALSE

# `request` has the variables in which the caller's environment differs from the one that the session started with.
become_script_fork <- function(request) {
  forget_last()
  move_in(request)
  has_callers_input <<- request$has_input
  if (any(grepl("^(LANG|LC_[A-Z]+)$", request$names))) {
    for (category in setdiff(LOCALE_CATEGORIES, "LC_NUMERIC")) {
      suppressWarnings(Sys.setlocale(category, ""))
    }
  }
  # The translations of R's messages are cached.
  if ("LANGUAGE" %in% c(request$names, request$unset)) {
    bindtextdomain(NULL)
  }
  NULL
}

# Nothing is taken from the caller until the script asks, since a shell's loop may be reading the same input.
connect_stdin <- function() {
  # The session's own stdin is not the caller's, and reading it would quietly give nothing.
  if (!has_callers_input) {
    stop("this script has no stdin; pass it a file, or run it with `arf ipc run --fork`", call. = FALSE)
  }
  failure <- .Call(C_connect_stdin)
  if (!is.null(failure)) stop("cannot open stdin: ", failure, call. = FALSE)
}
