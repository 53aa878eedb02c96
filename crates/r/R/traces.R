# A traceless request runs in a person's session, and puts back whatever would show them that it did.

# A binding can't be removed from base, but NULL reads as absent.
TRACES <- c(".Last.value", ".Traceback", "last.warning")

# What `hide_traces()` found, until `restore_traces()` has put it back.
hidden <- NULL

hide_traces <- function() {
  hidden <<- list(
    values = mget(TRACES, baseenv(), ifnotfound = list(NULL)),
    text = geterrmessage(),
    option = getOption("error")
  )
  options(error = NULL)
  suspend_editor()
  # A client's output must not go into a sink that the person has opened.
  if (sink.number() > 0L) {
    divert_to_console()
    hidden$sinks <<- sink.number()
  }
}

restore_traces <- function() {
  traces <- hidden
  if (is.null(traces)) {
    return()
  }
  hidden <<- NULL
  resume_editor()
  if (identical(sink.number(), traces$sinks)) {
    end_diversion()
  }
  for (name in Filter(function(name) exists(name, baseenv(), inherits = FALSE), TRACES)) {
    overwrite(baseenv(), name, traces$values[[name]])
  }
  .Internal(seterrmessage(traces$text))
  if (is.null(getOption("error"))) options(error = traces$option)
}
