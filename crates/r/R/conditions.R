# Learning why a request failed, without standing between the code and R's top level.

seen <- new.env()

# The numbers are those of `Announcement` in the worker.
announce <- function(what) .Call(announce_routine, switch(what, error = 1L, rlang_error = 2L, interrupt = 3L))

on_error <- function(condition) {
  signaller <- if (sys.nframe() > 1L) sys.function(-1L)
  what <- "error"
  if (identical(signaller, signalCondition)) {
    # rlang signals its error, prints it, and then stops with a blank one. For anyone else a signal is not fatal.
    if (sys.nframe() < 3L || environmentName(topenv(sys.frame(-2L))) != "rlang") return()
    what <- "rlang_error"
  } else if (is_raised_as_warning_or_message(sys.call(-1L))) {
    return()
  }
  seen$error <- condition
  announce(what)
}

# As in `warning(simpleError("x"))`.
is_raised_as_warning_or_message <- function(signalling_call) {
  identical(signalling_call[[1L]], quote(doWithOneRestart)) &&
    computeRestarts()[[1L]]$name %in% c("muffleWarning", "muffleMessage")
}

on_interrupt <- function(condition) announce("interrupt")

watch_conditions <- function() {
  seen$error <- NULL
  handlers <- globalCallingHandlers()
  if (identical(handlers[length(handlers)], list(interrupt = on_interrupt))) return()

  # Ours go underneath, so that they see only what the user's handlers let through.
  globalCallingHandlers(NULL)
  globalCallingHandlers(error = on_error, interrupt = on_interrupt)
  theirs <- Filter(function(handler) !identical(environment(handler), environment(on_error)), handlers)
  if (length(theirs)) globalCallingHandlers(theirs)
}

note_syntax_error <- function(code) {
  seen$error <- tryCatch(suppressWarnings(parse(text = code, keep.source = FALSE)), error = identity)
}

report_failure <- function(has_new_error_text) {
  condition <- seen$error
  seen$error <- NULL
  message <- if (inherits(condition, "condition")) {
    tryCatch(conditionMessage(condition), error = function(e) condition$message)
  } else if (has_new_error_text) {
    # A C stack overflow skips every handler, and so does a condition that is no error. Drop R's "Error in f() :".
    trimws(sub("^[^:(]*(\\(.*?\\) ?)?:\\s+", "", geterrmessage(), perl = TRUE))
  } else {
    "the evaluation was aborted"
  }
  list(error = list(message = enc2utf8(paste(message, collapse = "\n"))))
}
