# R beside a person: their terminal's width, and what a restart carries over. Each helper that the owner calls
# returns a list, which evaluates to itself.

is_console <- FALSE

set_up_console <- function() {
  is_console <<- TRUE
  watch_new_screens()
  guard_pager()
}

set_width <- function(request) options(width = request$width)

change_folder <- function(request) {
  setwd(request$path)
  list(cwd = as_utf8(getwd()))
}

# What a restart carries over: the working folder, and what the person has done to the environment.
describe_carry_over <- function(request) {
  changed <- changed_variables()
  values <- lapply(changed, function(name) Filter(Negate(is.na), Sys.getenv(name, NA)))
  # The temp folder goes with this R.
  cwd <- Filter(function(path) !startsWith(path, normalizePath(tempdir(), "/")), getwd())
  list(cwd = as_utf8(as.character(cwd)), names = changed, values = values)
}
