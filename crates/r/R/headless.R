# R with no terminal and no screen.

set_up_headless <- function() {
  options(
    pager = print_files,
    help_type = "text",
    browser = function(url) cat(url, "\n", sep = ""),
    editor = function(...) stop("there is no editor in this session", call. = FALSE),
    device = open_plot_file,
    menu.graphics = FALSE
  )
}

print_files <- function(files, header, title, delete.file) {
  if (delete.file) on.exit(unlink(files))
  for (i in seq_along(files)) {
    if (isTRUE(nzchar(header[i], keepNA = TRUE))) cat(header[i], "\n\n", sep = "")
    # Help pages underline by overstriking.
    writeLines(gsub("_\b", "", readLines(files[i], warn = FALSE), fixed = TRUE, useBytes = TRUE))
  }
}
