# R with no terminal and no screen.

set_up_headless <- function() {
  options(
    pager = print_files,
    help_type = "text",
    browser = function(url) cat(url, "\n", sep = ""),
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

# `dev.new()` passes sizes in inches.
open_plot_file <- function(width = 7, height = 5, ...) {
  stem <- gsub("%", "%%", tempfile("arf-headless-plot-"), fixed = TRUE)
  if (capabilities("cairo") || capabilities("aqua") || .Platform$OS.type == "windows") {
    grDevices::png(paste0(stem, "-%03d.png"), width = width, height = height, units = "in", res = 120)
  } else {
    grDevices::pdf(paste0(stem, ".pdf"), width = width, height = height)
  }
}
