# Learning why a request failed, and what it warned of. Global calling handlers do this, since a `tryCatch()` around the
# code would add frames, and the code would no longer run as at R's prompt.

# What the handlers have seen of the running request, and which handlers are installed.
seen <- new.env()
MOST_WARNINGS <- 1000L

notify <- function(what) .Call(C_notify, what)

# What R prints between an error and the warnings that were waiting.
words_before_warnings <- function() gettext("In addition: ", domain = "R", trim = FALSE)

on_error <- function(condition) {
  # R then prints the error itself, and the script's handler decides what comes of it.
  if (handles_own_errors()) {
    return()
  }
  depth <- sys.nframe()
  signaller <- if (depth > 1L) sys.function(-1L)
  what <- "error"
  # The last frames are this handler's and those that signalled the error, and are left out of the traceback.
  own_frames <- if (identical(signaller, .handleSimpleError)) 2L else 1L
  if (identical(signaller, signalCondition)) {
    # rlang signals its error, prints it, and then stops with a blank one, so its signal is the real error. Any other
    # call of `signalCondition()` lets the code carry on, and is ignored.
    if (depth < 3L || environmentName(topenv(sys.frame(-2L))) != "rlang") {
      return()
    }
    what <- "rlang_error"
    own_frames <- 3L
  } else if (is_raised_as_warning_or_message(sys.call(-1L))) {
    return()
  }
  seen$error <- condition
  if (wants_details) {
    seen$stack <- note_stack(depth - own_frames)
  }
  notify(what)
}

# Whether an error object is only being raised as a warning or a message, as in `warning(simpleError("x"))`.
is_raised_as_warning_or_message <- function(signalling_call) {
  identical(signalling_call[[1L]], quote(doWithOneRestart)) &&
    computeRestarts()[[1L]]$name %in% c("muffleWarning", "muffleMessage")
}

on_interrupt <- function(condition) notify("interrupt")

on_warning <- function(condition) {
  # With `warn` below 0 R ignores a warning, and above 1 it makes it an error. A warning that has no `muffleWarning`
  # restart came from `signalCondition()`, and R doesn't show it. See `vwarningcall_dflt()` in R's `src/main/errors.c`.
  is_shown <- getOption("warn") %in% 0:1 && !is.null(findRestart("muffleWarning"))
  if (is_shown && length(seen$warnings) < MOST_WARNINGS) {
    seen$warnings <- c(seen$warnings, message_of(condition))
    notify("news")
  }
}

# A handler makes every warning slower, so there is one only while warnings are wanted.
plain_handlers <- list(error = on_error, interrupt = on_interrupt)
detailed_handlers <- c(plain_handlers, warning = on_warning)

# Our handlers are registered first, so that they run last and see only what the user's handlers let through.
install_handlers <- function(ours, theirs = users_handlers()) {
  force(theirs)
  globalCallingHandlers(NULL)
  globalCallingHandlers(ours)
  if (length(theirs)) {
    globalCallingHandlers(theirs)
  }
  seen$ours <- ours
  seen$handlers <- globalCallingHandlers()
}

users_handlers <- function() {
  Filter(function(handler) !identical(environment(handler), environment(on_error)), globalCallingHandlers())
}

note_syntax_error <- function(is_printed) {
  seen$error <- tryCatch(suppressWarnings(parse(text = text, keep.source = FALSE)), error = identity)
  seen$error$call <- NULL
  if (is_printed) cat("Error: ", conditionMessage(seen$error), "\n", sep = "", file = stderr())
}

# A C stack overflow skips every handler, and `stop()` with a condition that is no error skips ours. The message is then
# taken from R's record of the last error.
note_unhandled_error <- function(was_error) {
  without_prefix <- function(text) trimws(sub("^[^:(]*(\\(.*?\\) ?)?:\\s+", "", text, perl = TRUE))
  seen$stack <- NULL
  seen$error <- simpleError(if (was_error) without_prefix(geterrmessage()) else "the evaluation was aborted")
}

message_of <- function(condition) {
  as_utf8(paste(tryCatch(conditionMessage(condition), error = function(e) condition$message), collapse = "\n"))
}

# The message of the request's error. rlang takes milliseconds to lay out its messages, so this asks for it only once.
error_message <- function() {
  if (is.null(seen$message) || !identical(seen$message$of, seen$error)) {
    seen$message <- list(of = seen$error, text = message_of(seen$error))
  }
  seen$message$text
}

# Deparses only the start of a call, since one made by `do.call()` can hold a whole data set.
one_line <- function(call) {
  lines <- deparse(call, width.cutoff = 100L, nlines = 3L)
  as_utf8(strtrim(
    paste(c(trimws(lines[seq_len(min(2L, length(lines)))]), if (length(lines) > 2L) "..."), collapse = " "),
    300L
  ))
}

# Code reaches R as UTF-8 in any locale, so text that is valid as UTF-8 needs no translation from the locale's encoding.
as_utf8 <- function(text) {
  is_ready <- validUTF8(text) & Encoding(text) == "unknown"
  if (all(is_ready)) {
    return(`Encoding<-`(text, "UTF-8"))
  }
  text[!is_ready] <- enc2utf8(text[!is_ready])
  iconv(text, "UTF-8", "UTF-8", sub = "byte")
}
