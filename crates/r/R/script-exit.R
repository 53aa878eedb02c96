# What R does as it exits, done for a script whose session goes on. `Rstd_CleanUp()` in R's `src/unix/sys-std.c` is the
# model.

is_in_script <- function() !is.null(script) && script$pid == Sys.getpid()

quit_script <- function(save = "default", status = 0, runLast = TRUE) {
  if (!is_in_script()) {
    return(originals$quit(save, status, runLast))
  }
  if (!is.character(save) || !save[1L] %in% c("default", "yes", "no", "ask")) {
    stop("unrecognized value of 'save'")
  }
  status <- if (is.atomic(status)) suppressWarnings(as.integer(status)[1L]) else NA
  if (is.na(status)) {
    warning("invalid 'status', 0 assumed")
  }
  # The jump out of a callback that C code has fenced off ends at the fence, and so code can get here a second time.
  if (script$phase != "quitting") {
    script$status <- if (is.na(status)) 0L else status
    script$runs_last <- script$runs_last && isTRUE(as.logical(runLast)[1L])
    script$saves <- save[1L] == "yes"
    script$phase <- "quitting"
  }
  skip_exit_code(sys.nframe())
  .Call(C_leave_script)
}

# R exits without running any `on.exit()` or `finally`, so the frames up to this one lose theirs. `eval()` shares its
# environment with an earlier frame, which `on.exit()` can reach only once the later one has gone. So each function is left
# with the one task of doing the same for the frames before it. Only a function's frame can be jumped to for such a task.
skip_exit_code <- function(innermost) {
  for (number in rev(seq_len(innermost))) {
    is_function <- typeof(sys.function(number)) == "closure"
    do.call(
      on.exit,
      if (is_function) list(as.call(list(skip_exit_code, number - 1L))) else list(),
      envir = sys.frame(number)
    )
    if (is_function) return()
  }
}

has_own_last <- function() typeof(globalenv()$.Last) == "closure" && !identical(globalenv()$.Last, script$sessions_last)

# Returns the call of the script's `.Last`, once. The session's own waits for the session's end.
take_last <- function() {
  is_due <- script$runs_last && has_own_last()
  script$runs_last <- FALSE
  script$phase <- "leaving"
  if (is_due) quote(.Last())
}

restore_last <- function() {
  if (!has_own_last()) {
    return()
  }
  rm(".Last", envir = globalenv())
  if (!is.null(script$sessions_last)) assign(".Last", script$sessions_last, globalenv())
}

# An exit finalizer is the script's if the script's own code registers it, or if it is on the global environment, as
# withr's is. Any other belongs to a package's object, such as a database connection, which the next script may use.
register_finalizer <- function(e, f, onexit = FALSE) {
  is_valid <- typeof(e) %in% c("environment", "externalptr") && is.function(f)
  is_scripts <- identical(e, globalenv()) || identical(topenv(parent.frame()), globalenv())
  if (!is_in_script() || !is_valid || !isTRUE(as.logical(onexit)) || !is_scripts || script$is_loading) {
    return(originals$reg.finalizer(e, f, onexit))
  }
  finalize <- only_once(f)
  # The reference is weak, so that the garbage collector can still run the finalizer sooner.
  script$finalizers <- list(
    reference = .Call(C_finalize_at_exit, e, finalize),
    finalize = finalize,
    older = script$finalizers
  )
  NULL
}

only_once <- function(f) {
  force(f)
  function(key) {
    finalizer <- f
    f <<- NULL
    if (!is.null(finalizer)) finalizer(key)
  }
}

# Returns the next call to make after `.Last`, or NULL. Finalizers run newest first.
take_exit_call <- function() {
  script$phase <- "leaving"
  if (isTRUE(script$saves)) {
    script$saves <- FALSE
    return(quote(base::save.image()))
  }
  while (!is.null(newest <- script$finalizers)) {
    script$finalizers <- newest$older
    key <- .Call(C_weak_key, newest$reference)
    if (!is.null(key)) return(as.call(list(newest$finalize, key)))
  }
}
