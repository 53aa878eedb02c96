# What the owner may ask about the session.

settings_at_start <- search_at_start <- NULL
options_at_start <- NULL
variables_at_start <- NULL

note_start <- function() {
  set_up_sandbox_after_profiles()
  options_at_start <<- options()
  settings_at_start <<- read_image_settings()
  search_at_start <<- search()
  variables_at_start <<- list_variables()
  watch_for_quit()
}

# Finalizers run at R's normal exit, once `.Last` has let it go ahead, and never at a crash.
watch_for_quit <- function() reg.finalizer(environment(note_start), function(helpers) notify("quit"), onexit = TRUE)

# Returns each environment variable as `NAME=value`. `Sys.getenv()` would also split and sort them, which slows every start.
list_variables <- function() .Internal(Sys.getenv(character(), ""))

# The names of the environment variables that have been set or unset since the start.
changed_variables <- function() {
  now <- list_variables()
  names <- sub("=.*", "", c(setdiff(now, variables_at_start), setdiff(variables_at_start, now)), useBytes = TRUE)
  # A branch has a temp folder of its own.
  setdiff(names, "R_SESSION_TMPDIR")
}

describe_r <- function(has_failed) {
  list(version = r_version(), home = as_utf8(R.home()), error = if (has_failed) as_utf8(trimws(geterrmessage())))
}

r_version <- function() paste(R.version$major, R.version$minor, sep = ".")

describe_session <- function(request) {
  list(
    version = r_version(),
    platform = R.version$platform,
    locale = Sys.getlocale("LC_CTYPE"),
    cwd = as_utf8(as.character(getwd())),
    loaded_namespaces = loadedNamespaces(),
    attached_packages = .packages(),
    lib_paths = as_utf8(.libPaths())
  )
}
