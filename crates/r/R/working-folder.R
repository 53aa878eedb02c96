# For a copy whose working folder was removed, and has been put back by an undo. Linux still knows the old one's path.
reenter_working_folder <- function(request) {
  if (is.null(getwd())) {
    path <- sub(" \\(deleted\\)$", "", Sys.readlink("/proc/self/cwd"))
    if (dir.exists(path)) setwd(path)
  }
  NULL
}
