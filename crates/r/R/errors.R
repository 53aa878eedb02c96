# Describing the error that ended a request: where in the code it was, and which of the calls that led to it are the user's.

MOST_FRAMES <- 100L
MOST_OWN_CALLS <- 8L
MOST_PLACES <- 4L

# For the handler of an error. The frames after the first `depth` are those that signalled it.
note_stack <- function(depth) {
  known <- seq_len(min(depth, MOST_FRAMES))
  functions <- lapply(known, sys.function)
  list(
    depth = depth,
    calls = as.list(sys.calls()),
    frames = as.list(sys.frames())[known],
    functions = functions,
    is_closure = vapply(functions, typeof, "") == "closure",
    # R takes quadratic time to find these, so in a runaway recursion each call is put down to the one before it.
    parents = if (depth <= 10L * MOST_FRAMES) sys.parents()[known] else known - 1L
  )
}

describe_error <- function(begun) {
  stack <- seen$stack
  calls <- stack$calls[seq_len(max(0L, stack$depth))]
  call <- tryCatch(conditionCall(seen$error), error = function(e) NULL)
  own <- find_own_calls(stack, has_call = !is.null(call))
  places <- if (!is.null(script) && begun > 0L) tryCatch(place_in_scripts(stack, call, begun), error = function(e) NULL)
  if (!is.null(script) && length(calls)) {
    names(calls) <- vapply(
      seq_along(calls),
      function(number) describe_source(calls[[number]], places$frames[number][[1L]]),
      ""
    )
  }
  c(
    list(message = error_message(), classes = class(seen$error), call = if (!is.null(call)) one_line(call)),
    list(traceback = list_calls(calls), own_calls = list_calls(calls[own]), hidden_calls = length(calls) - length(own)),
    if (wants_details && !inherits(seen$error, "arf_lost_image")) {
      tryCatch(locate_error(stack$calls, begun, places$error), error = function(e) NULL)
    }
  )
}

# A call's name, if it has one, says where it was written.
list_calls <- function(calls) {
  lines <- function(calls) paste0(vapply(calls, one_line, ""), names(calls))
  left_out <- length(calls) - MOST_FRAMES
  if (left_out <= 0L) {
    return(lines(calls))
  }
  first <- seq_len(MOST_FRAMES / 2L)
  c(lines(calls[first]), sprintf("... %d more calls ...", left_out), lines(calls[-seq_len(left_out + length(first))]))
}

# `found` has the places that a call without a source reference may have come from.
describe_source <- function(call, found) {
  at <- attr(call, "srcref")
  file <- attr(at, "srcfile")$filename
  if (isTRUE(nzchar(file))) {
    found <- list(list(path = file, span = at))
  }
  places <- unique(vapply(found, function(place) sprintf("%s:%d", as_utf8(place$path), place$span[1L]), ""))
  if (length(places) %in% seq_len(MOST_PLACES)) paste(" at", paste(places, collapse = " or ")) else ""
}

# The numbers of the frames whose call the user wrote, or whose function. If the error blames no call, the one that raised it
# is among them too.
find_own_calls <- function(stack, has_call) {
  if (!length(stack$frames)) {
    return(integer())
  }
  is_users <- vapply(stack$frames, function(frame) identical(topenv(frame), globalenv()), NA)
  names <- vapply(
    stack$calls[seq_along(is_users)],
    function(call) if (is.language(call[[1L]])) one_line(call[[1L]]) else "",
    ""
  )
  # A method has the same caller as its generic, and R calls a handler from the global environment.
  is_by_r <- vapply(stack$frames, function(frame) exists(".Generic", frame, inherits = FALSE), NA) |
    names %in% c("", ".handleSimpleError", ".signalSimpleWarning", "doWithOneRestart")
  is_from_user <- c(TRUE, is_users)[stack$parents + 1L] & stack$parents < seq_along(is_users)
  own <- which(stack$is_closure & (is_users | is_from_user & !is_by_r))
  raiser <- if (!has_call) rev(which(!grepl("(^|::)(stop|abort|cli_abort|\\.handleSimpleError|)$", names)))[1L]
  own <- sort(union(own, raiser))
  if (length(own) > MOST_OWN_CALLS) {
    own[c(seq_len(MOST_OWN_CALLS / 2L), length(own) - rev(seq_len(MOST_OWN_CALLS / 2L)) + 1L)]
  } else {
    own
  }
}

# Returns the lines of the statement that failed, and the first line of the expressions after it, which never ran. That is 0 if none ran.
# `found` is the statement of a script that failed, if a search has found it.
locate_error <- function(calls, begun, found) {
  if (begun == 0L) {
    line <- regmatches(
      error_message(),
      regexec("(?:<(?:text|input)>:|at line )([0-9]+)", error_message())
    )[[1L]][2L]
    return(list(line = if (!is.na(line)) as.integer(line), unrun_line = 0L))
  }
  # The seventh and eighth numbers of a source reference are its first and last lines, whatever `#line` has said.
  spans <- attr(
    if (is.null(script)) suppressWarnings(parse(text = text, keep.source = TRUE)) else with_source(),
    "srcref"
  )
  span <- spans[[begun]]
  is_inside <- function(at) {
    !is.null(at) &&
      identical(attr(at, "srcfile"), source_file) &&
      # A script is often one call of its own `main()`, so there the line inside the function says more.
      (!is.null(script) || at[7L] >= span[7L] && at[8L] <= span[8L])
  }
  innermost <- Find(
    is_inside,
    lapply(calls, attr, "srcref"),
    right = TRUE,
    nomatch = if (is.null(found)) span else found
  )
  list(line = innermost[7L], last_line = innermost[8L], unrun_line = if (begun < length(spans)) spans[[begun + 1L]][7L])
}
