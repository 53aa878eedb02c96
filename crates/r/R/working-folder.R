# For a copy whose working folder was removed, and has been put back by an undo. Linux still knows the old one's path.
reenter_working_folder <- function(request) {
  if (is.null(getwd())) {
    path <- sub(" \\(deleted\\)$", "", Sys.readlink("/proc/self/cwd"))
    if (dir.exists(path)) setwd(path)
  }
  NULL
}

# For a pool's session, which begins as a copy of the template. It gets a folder, variables and a library of its own.
move_in <- function(request) {
  before <- list_variables()
  if (!is.null(request$folder)) {
    setwd(request$folder)
  }
  Sys.unsetenv(request$unset)
  if (length(request$names) > 0L) {
    do.call(Sys.setenv, as.list(structure(request$values, names = request$names)))
  }
  if (!is.null(request$library)) {
    .libPaths(c(request$library, .libPaths()), include.site = FALSE)
    enter_store()
    mark_packages_known()
    # Python has noted where temp files go, and the template's folder can't be written from here.
    if (isNamespaceLoaded("reticulate") && reticulate::py_available()) {
      temp_files <- reticulate::import("tempfile")
      temp_files$tempdir <- tempdir()
    }
  }
  # These are no changes of the user's, which an image would report as lost.
  kept <- !sub("=.*", "", variables_at_start, useBytes = TRUE) %in% c(request$names, request$unset)
  variables_at_start <<- c(variables_at_start[kept], setdiff(list_variables(), before))
  NULL
}

# The libraries, and any installed package that was loaded from elsewhere.
list_libraries <- function(request) {
  packages <- vapply(setdiff(loadedNamespaces(), "base"), getNamespaceInfo, "", which = "path", USE.NAMES = FALSE)
  is_elsewhere <- !dirname(packages) %in% .libPaths() & file.exists(file.path(packages, "Meta", "package.rds"))
  as_utf8(c(.libPaths(), packages[is_elsewhere]))
}
