# Code that arrives as a file's bytes. R gets them as they are, and reads them in its locale's encoding.

as_code <- function(bytes) {
  nul <- grepRaw(as.raw(0L), bytes, fixed = TRUE)
  if (length(nul)) {
    stop(
      sprintf(
        "the script has a NUL byte at line %d; R can't run UTF-16 or a binary file",
        sum(bytes[seq_len(nul)] == as.raw(10L)) + 1L
      ),
      call. = FALSE
    )
  }
  rawToChar(bytes)
}

# Returns the code for `src/input.rs`. A whole script, whose name is in `text`, is parsed before any of it runs. Its
# last line end is left out of that, since it would count as the start of another line.
check_input <- function(is_whole, bytes) {
  code <- as_code(bytes)
  problem <- if (is_whole) {
    tryCatch(
      suppressWarnings(parse(text = rawToChar(bytes[-length(bytes)]), srcfile = text, keep.source = FALSE)),
      error = identity
    )
  }
  if (inherits(problem, "error")) {
    stop(conditionMessage(problem), call. = FALSE, domain = NA)
  }
  code
}
