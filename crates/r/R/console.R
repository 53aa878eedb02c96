# What the console asks of R. Each helper returns a list, which evaluates to itself.

is_console <- FALSE

set_up_console <- function() {
  is_console <<- TRUE
  seen$environment <- as.list(Sys.getenv())
}

complete_code <- function(code) {
  completion <- asNamespace("utils")
  completion$.assignLinebuffer(code)
  completion$.assignEnd(nchar(code))
  token <- completion$.guessTokenFromLine()
  try(completion$.completeToken(), silent = TRUE)
  list(token = as_utf8(token), candidates = as_utf8(as.character(completion$.retrieveCompletions())))
}

set_width <- function(width) options(width = width)

change_folder <- function(path) {
  setwd(path)
  list(cwd = as_utf8(getwd()))
}

# What a restart carries over: the working folder, and what the person has done to the environment.
describe_changes <- function(request) {
  before <- seen$environment
  now <- as.list(Sys.getenv())
  changed <- Filter(function(name) !identical(now[[name]], before[[name]]), union(names(now), names(before)))
  list(cwd = as_utf8(as.character(getwd())), names = changed, values = unname(now[changed]))
}

# A silent request must leave none of these changed. A binding can't be removed from base, but NULL reads as absent.
TRACES <- c(".Last.value", ".Traceback", "last.warning")

hide_traces <- function() {
  seen$traces <- list(values = mget(TRACES, baseenv(), ifnotfound = list(NULL)), text = geterrmessage(), option = getOption("error"))
  options(error = NULL)
}

restore_traces <- function() {
  traces <- seen$traces
  if (is.null(traces)) return()
  seen$traces <- NULL
  for (name in Filter(function(name) exists(name, baseenv(), inherits = FALSE), TRACES)) {
    was_locked <- bindingIsLocked(name, baseenv())
    unlockBinding(name, baseenv())
    assign(name, traces$values[[name]], baseenv())
    if (was_locked) lockBinding(name, baseenv())
  }
  .Internal(seterrmessage(traces$text))
  if (is.null(getOption("error"))) options(error = traces$option)
}
