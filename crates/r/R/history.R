# R's history functions, on the history that the owner keeps. `history()` works by calling `savehistory()`.

save_history <- function(file = ".Rhistory") {
  writeLines(exchange_history(wanted = history_size()), file, sep = "", useBytes = TRUE)
  invisible()
}

load_history <- function(file = ".Rhistory") {
  lines <- sub("^\xef\xbb\xbf", "", readLines(file, warn = FALSE, skipNul = TRUE), useBytes = TRUE)
  exchange_history(added = utils::tail(lines, history_size()))
  invisible()
}

add_timestamp <- function(stamp = date(), prefix = "##------ ", suffix = " ------##", quiet = FALSE) {
  stamp <- originals$timestamp(stamp, prefix, suffix, quiet)
  # Code that only wants the text, in a parallel worker for instance, must not fail for want of a history.
  tryCatch(exchange_history(added = stamp), error = function(condition) NULL)
  invisible(stamp)
}

# R keeps this many lines too.
history_size <- function() {
  size <- suppressWarnings(as.integer(Sys.getenv("R_HISTSIZE")))
  if (isTRUE(size >= 0L)) size else 512L
}

# Adds lines to the history, and returns the last `wanted` commands as one text.
exchange_history <- function(added = character(), wanted = 0L) {
  text <- .Call(C_exchange_history, list(added = as_utf8(added), wanted = wanted))
  if (is.null(text)) {
    stop("the history is out of reach of callbacks and forked workers", call. = FALSE)
  }
  text
}
