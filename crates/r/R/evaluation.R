# Small steps in evaluating a request that are easier in R than through its C API.

# With this, functions print as they were written. It costs more than a small request does, so it is made only for
# code that has something to attach it to.
source_file <- function(code) {
  if (isTRUE(getOption("keep.source")) && grepl("function|[{\\\\]", code, useBytes = TRUE)) srcfilecopy("", code)
}

# `stdout()` would be the sink itself.
divert_to_console <- function() sink(getConnection(1L))

end_diversion <- function() sink()
