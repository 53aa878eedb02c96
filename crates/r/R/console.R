# What the console asks of R. Each helper returns a list, which evaluates to itself.

is_console <- FALSE

set_up_console <- function() {
  is_console <<- TRUE
  seen$environment <- as.list(Sys.getenv())
  watch_new_screens()
  pager <- getOption("pager")
  options(pager = function(files, header, title, delete.file) {
    # While a client's request is captured there is no terminal to page on.
    if (!isatty(stdout()) || length(unlist(lapply(files, binary_kind)))) return(print_files(files, header, title, delete.file))
    file.show(files, header = header, title = title, delete.file = delete.file, pager = pager)
  })
}

complete_code <- function(code) {
  completion <- asNamespace("utils")
  completion$.assignLinebuffer(code)
  completion$.assignEnd(nchar(code))
  token <- completion$.guessTokenFromLine()
  try(completion$.completeToken(), silent = TRUE)
  candidates <- as.character(completion$.retrieveCompletions())
  member <- sub("^.*[$@]", "", candidates)
  is_odd <- member != candidates & nzchar(member) & member != make.names(member) & !grepl("[`/]", member)
  candidates[is_odd] <- paste0(substr(candidates, 1L, nchar(candidates) - nchar(member)), "`", member, "`")[is_odd]
  list(token = as_utf8(token), candidates = as_utf8(candidates))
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
  # The temp folder goes with this R.
  cwd <- Filter(function(path) !startsWith(path, normalizePath(tempdir(), "/")), getwd())
  list(cwd = as_utf8(as.character(cwd)), names = changed, values = unname(now[changed]))
}

# A silent request must leave none of these changed. A binding can't be removed from base, but NULL reads as absent.
TRACES <- c(".Last.value", ".Traceback", "last.warning")

hide_traces <- function() {
  seen$traces <- list(values = mget(TRACES, baseenv(), ifnotfound = list(NULL)), text = geterrmessage(), option = getOption("error"))
  options(error = NULL)
  # The person's sink is no place for a client's output.
  if (sink.number() > 0L) {
    divert_to_console()
    seen$traces$sinks <- sink.number()
  }
}

restore_traces <- function() {
  traces <- seen$traces
  if (is.null(traces)) return()
  seen$traces <- NULL
  if (identical(sink.number(), traces$sinks)) end_diversion()
  for (name in Filter(function(name) exists(name, baseenv(), inherits = FALSE), TRACES)) {
    was_locked <- bindingIsLocked(name, baseenv())
    unlockBinding(name, baseenv())
    assign(name, traces$values[[name]], baseenv())
    if (was_locked) lockBinding(name, baseenv())
  }
  .Internal(seterrmessage(traces$text))
  if (is.null(getOption("error"))) options(error = traces$option)
}
