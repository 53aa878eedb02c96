# The steps around a request that are easier in R than through its C API.

# The worker sets this to the request's code, or its helper's name.
text <- ""
# Whether the request wants its warnings and a traceback.
wants_details <- FALSE
source_file <- NULL

# Returns the source file to parse the code with, or NULL. With one, functions print as they were written. Making it
# takes longer than a small request does, so it is made only for code that may define a function.
begin_request <- function(may_define_function, with_details) {
  wants_details <<- with_details
  wanted <- if (with_details) detailed_handlers else plain_handlers
  if (!identical(wanted, seen$ours) || !identical(globalCallingHandlers(), seen$handlers)) {
    install_handlers(wanted)
  }
  source_file <<- if (may_define_function && isTRUE(getOption("keep.source"))) srcfilecopy("", text)
}

# This is `sink.number()` without the check of its argument, which takes ten times as long as the count.
count_sinks <- function() .Internal(sink.number(TRUE))

run_helper <- function(argument) {
  expect_data(argument)
  call_helper(text, argument)
}

call_helper <- function(name, argument) {
  uncompiled(get(name)(if (l10n_info()$`UTF-8`) argument else untranslated(argument)))
}

# R would compile a long function that a helper makes at its second call, which takes far more time and memory than running it
# ever does. `src/libr/helpers.rs` sees to the helpers themselves.
uncompiled <- function(work) {
  level <- .Internal(enableJIT(0L))
  # The user may be debugging one of the functions that the helper calls.
  is_debugging <- .Internal(debugOnOff(FALSE))
  on.exit({
    .Internal(debugOnOff(is_debugging))
    if (level > 0L) .Internal(enableJIT(level))
  })
  work
}

# Marks strings as native, so that R doesn't translate them. Code reaches R as untranslated UTF-8 in any locale, so data
# must too, or the same name or text would differ between code and data.
untranslated <- function(x) {
  if (is.character(x)) {
    Encoding(x) <- "unknown"
  }
  if (is.list(x)) {
    x <- `attributes<-`(lapply(unclass(x), untranslated), attributes(x))
  }
  for (name in names(Filter(function(held) is.character(held) || is.list(held), attributes(x)))) {
    attr(x, name) <- untranslated(attr(x, name, exact = TRUE))
  }
  x
}

# Sends output to the console despite the user's sink. Under a sink `stdout()` is that sink, so this uses connection 1.
divert_to_console <- function() sink(getConnection(1L))

end_diversion <- function() sink()

# The width that `widen()` has set, for the length of a request.
wider <- NULL
has_own_width <- FALSE
DEFAULT_WIDTH <- 80L

widen <- function(width) {
  if (!is_console && !has_own_width && getOption("width") == DEFAULT_WIDTH) options(width = wider <<- width)
}

end_widening <- function() {
  if (is.null(wider)) {
    return()
  }
  if (getOption("width") == wider) {
    options(width = DEFAULT_WIDTH)
  } else {
    has_own_width <<- TRUE
  }
  wider <<- NULL
}

# `begun` is the number of the code's expressions that R has begun to evaluate.
report <- function(failed, begun) {
  on.exit(seen$error <- seen$message <- seen$stack <- seen$warnings <- seen$refusal <- NULL)
  uncompiled(list(
    error = if (failed) describe_error(begun),
    warnings = seen$warnings,
    refusal = seen$refusal,
    changes = tryCatch(describe_changes(), error = function(e) NULL)
  ))
}
