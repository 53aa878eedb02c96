# renv in the sandbox. `src/sandbox/renv.ts` points renv at a library and a cache in the sandbox's store. This file adds
# the user's packages to them, which R can read and not change. R does that itself, since the owner follows no path of R's.

# Call before the profiles run, since `renv/activate.R` looks for renv itself in the project's library.
link_renv_libraries <- function() {
  folders <- linked_libraries()
  for (pair in seq_len(ncol(folders))) {
    link_packages(from = folders[1L, pair], to = folders[2L, pair])
  }
}

adapt_renv <- function() {
  when_loaded("renv", add_users_caches)
  adapt_package("renv", c(init = init_renv, sapply(c("snapshot", "restore"), leaving_activate_script)))
}

# A column for each of the user's project libraries: its path, and that of the sandbox's counterpart.
linked_libraries <- function() matrix(split_variable("ARF_SANDBOX_RENV_LINKS", "\n"), nrow = 2L)

split_variable <- function(name, separator) strsplit(Sys.getenv(name), separator, fixed = TRUE)[[1L]]

# A package that the sandbox has installed stays in place of the user's.
link_packages <- function(from, to) {
  dir.create(to, showWarnings = FALSE, recursive = TRUE)
  present <- list.files(to, full.names = TRUE)
  unlink(present[!file.exists(present)])
  wanted <- setdiff(list_packages(from), list.files(to))
  # Another session in this project may be making the same links.
  if (length(wanted) > 0L) suppressWarnings(file.symlink(file.path(from, wanted), file.path(to, wanted)))
}

list_packages <- function(library) {
  names <- list.files(library)
  names[file.exists(file.path(library, names, "DESCRIPTION"))]
}

# renv installs into the first of its caches, and links from any. It fails to load a project if it would have to create a
# cache's folder for this R, or the `.renvignore` that its newer versions keep there. So a cache that lacks those is
# left out.
add_users_caches <- function() {
  own <- split_variable("RENV_PATHS_CACHE", ":")[1L]
  needed <- if (package_version(getNamespaceVersion("renv")) > "1.0.7") ".renvignore" else "."
  is_ready <- function(cache) {
    with_variables(c(RENV_PATHS_CACHE = cache), file.exists(file.path(renv::paths$cache(), needed)))
  }
  caches <- Filter(is_ready, split_variable("ARF_SANDBOX_RENV_CACHES", ":"))
  if (!is.na(own)) Sys.setenv(RENV_PATHS_CACHE = paste(c(own, caches), collapse = ":"))
}

with_variables <- function(values, code) {
  before <- Sys.getenv(names(values), unset = NA, names = TRUE)
  on.exit({
    Sys.unsetenv(names(before))
    if (!all(is.na(before))) do.call(Sys.setenv, as.list(before[!is.na(before)]))
  })
  do.call(Sys.setenv, as.list(values))
  code
}

# The project that renv has loaded, or NULL.
renv_project <- function() if (isNamespaceLoaded("renv")) renv::project()

resolve_renv_project <- function(project) normalizePath(c(project, renv_project(), getwd())[1L], mustWork = FALSE)

renv_folder <- function(project) {
  folder <- path.expand(Sys.getenv("RENV_PATHS_RENV", "renv"))
  if (startsWith(folder, "/")) folder else file.path(project, folder)
}

has_activate_script <- function(project) file.exists(file.path(renv_folder(project), "activate.R"))

# Runs the code with a temp folder in place of the project's folder `renv`, which R can't write. The temp folder has a
# link to each entry but `activate.R`, so renv reads the same settings, and finds no script to bring up to date.
with_stand_in_folder <- function(project, code) {
  real <- renv_folder(project)
  dir.create(folder <- tempfile("renv-"))
  on.exit(unlink(folder, recursive = TRUE))
  entries <- setdiff(list.files(real, all.files = TRUE, no.. = TRUE), "activate.R")
  if (length(entries) > 0L) {
    file.symlink(file.path(real, entries), folder)
  }
  with_variables(c(RENV_PATHS_RENV = folder, RENV_PATHS_LOCKFILE = renv::paths$lockfile(project)), code)
}

# `renv::snapshot()` and `renv::restore()` end by writing `activate.R` again if another version of renv wrote it. The
# refusal would make them fail when their work is done. The user's next call of either updates the script.
leaving_activate_script <- function(name) {
  force(name)
  function(project = NULL, ...) {
    if (has_activate_script(resolve_renv_project(project))) {
      with_stand_in_folder(resolve_renv_project(project), originals[[name]](project, ...))
    } else {
      originals[[name]](project, ...)
    }
  }
}

# `renv::init()` writes `.Rprofile` and the folder `renv`, which an unconfined R runs. This version does the rest: it
# fills the library, writes the lockfile and loads the project in this session.
init_renv <- function(project = NULL, ..., profile = NULL, settings = NULL, restart = interactive()) {
  init <- function(restart) originals$init(project, ..., profile = profile, settings = settings, restart = restart)
  project <- normalizePath(c(project, getwd())[1L], mustWork = FALSE)
  # In the temp folder nothing is protected. In the other two cases, what is asked for is a change to the folder `renv`.
  if (is_within(project, confinement$temp_root) || !is.null(profile) || has_activate_script(project)) {
    return(invisible(init(restart)))
  }
  settings$snapshot.type <- with_stand_in_folder(project, {
    # With this setting renv leaves `.Rprofile` alone.
    with_variables(c(RENV_CONFIG_AUTOLOADER_ENABLED = "FALSE"), init(restart = FALSE))
    renv::settings$snapshot.type(project = project)
  })
  # The project has no file of settings, and options stand in for one.
  options(structure(settings, names = paste0("renv.settings.", names(settings))))
  follow_renv_library()
  mark_packages_known()
  rest <- c(
    format_call(quote(renv::init), project, settings = settings, bare = TRUE, restart = FALSE),
    if (file.exists(renv::paths$lockfile(project))) "renv::restore()"
  )
  tell_user(
    "The sandbox can't write .Rprofile or the folder renv, so no other R session activates this project yet.",
    "To finish, the user must run this in their own R:",
    paste(rest, collapse = "; ")
  )
  invisible(project)
}

# An R that this one starts in another folder doesn't activate the project, and must not find the sandbox's ordinary
# library ahead of the project's.
follow_renv_library <- function() {
  if (is.null(renv_project())) {
    return()
  }
  others <- setdiff(split_variable("R_LIBS", ":"), Sys.getenv("ARF_SANDBOX_LIBRARY"))
  Sys.setenv(ARF_SANDBOX_LIBRARY = .libPaths()[1L])
  if (length(others) > 0L) Sys.setenv(R_LIBS = paste(others, collapse = ":")) else Sys.unsetenv("R_LIBS")
}
