# The steps around a request that are easier in R than through its C API.

# The worker sets this to the request's code, or its helper's name.
text <- ""
# Whether the request wants its warnings and a traceback.
wants_details <- FALSE

# Returns the source file to parse the code with, or NULL. With one, functions print as they were written. Making it
# takes longer than a small request does, so it is made only for code that may define a function.
begin_request <- function(may_define_function, with_details) {
  wants_details <<- with_details
  wanted <- if (with_details) detailed_handlers else plain_handlers
  if (!identical(wanted, seen$ours) || !identical(globalCallingHandlers(), seen$handlers)) install_handlers(wanted)
  if (may_define_function && isTRUE(getOption("keep.source"))) srcfilecopy("", text)
}

# This is `sink.number()` without the check of its argument, which takes ten times as long as the count.
count_sinks <- function() .Internal(sink.number(TRUE))

run_helper <- function(argument) get(text)(if (l10n_info()$`UTF-8`) argument else untranslated(argument))

# Marks strings as native, so that R doesn't translate them. Code reaches R as untranslated UTF-8 in any locale, so data
# must too, or the same name or text would differ between code and data.
untranslated <- function(x) {
  if (is.character(x)) Encoding(x) <- "unknown"
  if (is.list(x)) x <- `attributes<-`(lapply(unclass(x), untranslated), attributes(x))
  for (name in names(Filter(function(held) is.character(held) || is.list(held), attributes(x)))) {
    attr(x, name) <- untranslated(attr(x, name, exact = TRUE))
  }
  x
}

# Sends output to the console despite the user's sink. Under a sink `stdout()` is that sink, so this uses connection 1.
divert_to_console <- function() sink(getConnection(1L))

end_diversion <- function() sink()

report <- function(failed) {
  on.exit(seen$error <- seen$calls <- seen$warnings <- NULL)
  list(error = if (failed) describe_error(), warnings = seen$warnings)
}
