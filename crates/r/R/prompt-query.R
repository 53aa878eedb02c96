# Answering a prompt query, which comes while running code waits at a prompt. `src/prompt_query.rs` has the rest.

# Where helpers look for variables: the global environment or, for a query at the browser's prompt, its frame.
place <- globalenv()
# `.Last.value` in a list, while the probe has its place.
displaced_value <- NULL

prepare_for_probe <- function() displaced_value <<- mget(".Last.value", baseenv())

take_probed_frame <- function() {
  if (is.null(displaced_value)) {
    return(globalenv())
  }
  probe <- baseenv()$.Last.value
  overwrite(baseenv(), ".Last.value", displaced_value[[1L]])
  displaced_value <<- NULL
  environment(probe)
}

answer_prompt_query <- function(helper, argument) {
  place <<- take_probed_frame()
  on.exit(place <<- globalenv())
  tryCatch(
    list(value = allowInterrupts(suppressWarnings(eval(call_helper(helper, argument), place)))),
    error = function(error) list(error = list(message = message_of(error), classes = class(error))),
    interrupt = function(condition) NULL
  )
}

# The call that is being debugged, as text, or NULL.
describe_place <- function() {
  if (identical(place, globalenv())) {
    return(NULL)
  }
  frame <- Position(function(frame) identical(frame, place), sys.frames())
  if (is.na(frame)) "an environment" else one_line(sys.call(frame))
}

# Whether the code is unfinished. Code that is wrong in any other way is left for the browser to report.
check_at_prompt <- function(request) {
  list(incomplete = if (tryCatch(.Call(C_is_incomplete, request$code), error = function(error) FALSE)) TRUE)
}

# The error that a client's code raised at the browser's prompt.
report_at_prompt <- function() {
  note_unhandled_error(TRUE)
  on.exit(seen$error <- NULL)
  list(error = list(message = message_of(seen$error), classes = class(seen$error)))
}
