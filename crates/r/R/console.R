# R beside a person: their terminal's width, and what a restart carries over. Each helper that the owner calls
# returns a list, which evaluates to itself.

is_console <- FALSE
variables_at_start <- NULL

set_up_console <- function() {
  is_console <<- TRUE
  variables_at_start <<- as.list(Sys.getenv())
  watch_new_screens()
  guard_pager()
}

set_width <- function(request) options(width = request$width)

change_folder <- function(request) {
  setwd(request$path)
  list(cwd = as_utf8(getwd()))
}

# What a restart carries over: the working folder, and what the person has done to the environment.
describe_changes <- function(request) {
  before <- variables_at_start
  now <- as.list(Sys.getenv())
  changed <- Filter(function(name) !identical(now[[name]], before[[name]]), union(names(now), names(before)))
  # The temp folder goes with this R.
  cwd <- Filter(function(path) !startsWith(path, normalizePath(tempdir(), "/")), getwd())
  list(cwd = as_utf8(as.character(cwd)), names = changed, values = unname(now[changed]))
}
