# What the owner may ask about the session.

note_start <- function() {
  options_at_start <<- options()
  # Finalizers run at R's normal exit, once `.Last` has let it go ahead, and never at a crash.
  reg.finalizer(environment(note_start), function(helpers) notify("quit"), onexit = TRUE)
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
