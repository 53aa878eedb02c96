# The default graphics device, which writes a file for each page, and finding the pages that a request drew or changed.
#
# A finished page is its file. The page in progress has no file yet, so it is drawn again onto one, and the device
# stays as it is for the next request to add to. Devices that the user opened are never touched.

DEFAULT_STYLE <- "png 840 600 120"
# Entries of a display list that leave no mark.
INVISIBLE <- c("palette", "palette2", "C_par", "C_layout", "C_strWidth", "C_strHeight", "C_clip", "C_gridDirty", "C_setGPar")

# For each of our devices, by its file pattern: its style, the page in progress, and the marks last seen on that page.
devices <- new.env()

style_now <- function() if (nzchar(details)) details else DEFAULT_STYLE

# `dev.new()` passes its arguments on, with sizes in inches unless it says otherwise.
open_plot_file <- function(width = NULL, height = NULL, units = "in", ...) {
  if (!capabilities("cairo") && !capabilities("aqua") && .Platform$OS.type != "windows") {
    return(grDevices::pdf(tempfile("arf-headless-plot-", fileext = ".pdf")))
  }
  device <- describe_device(width, height, units)
  device$pattern <- paste0(gsub("%", "%%", tempfile("arf-headless-plot-"), fixed = TRUE), "-%03d.", device$format)
  open_like(device, device$pattern)
  grDevices::dev.control("enable")
  devices[[device$pattern]] <- device
  notify("device")
  watch_new_pages()
}

# A device in the style that is now wanted, with its sizes in inches.
describe_device <- function(width = NULL, height = NULL, units = "in") {
  words <- strsplit(style_now(), " ")[[1L]]
  resolution <- as.numeric(words[4L])
  per_inch <- c(`in` = 1, px = resolution, cm = 2.54, mm = 25.4)[[units]]
  inches <- function(given, pixels) if (is.null(given)) as.numeric(pixels) / resolution else given / per_inch
  list2env(list(
    style = style_now(), format = words[1L], resolution = resolution,
    width = inches(width, words[2L]), height = inches(height, words[3L]), page = 1L, marks = 0L
  ))
}

page_hooks <- list(before.plot.new = function() before_new_page(TRUE), before.grid.newpage = function() before_new_page(FALSE))

watch_new_pages <- function() {
  for (name in names(page_hooks)) {
    if (!any(vapply(getHook(name), identical, NA, page_hooks[[name]]))) setHook(name, page_hooks[[name]])
  }
}

is_page_prompt <- function(prompt) prompt == gettext("Hit <Return> to see next plot: ", domain = "R", trim = FALSE)

# Cleaners of the temp folder don't spare a session that runs for weeks.
restore_temp_folder <- function() dir.create(tempdir(), showWarnings = FALSE, recursive = TRUE, mode = "0700")

open_like <- function(device, pattern) {
  restore_temp_folder()
  if (device$format == "svg") return(grDevices::svg(pattern, device$width, device$height, onefile = FALSE))
  grDevices::png(pattern, round(device$width * device$resolution), round(device$height * device$resolution), res = device$resolution)
}

before_new_page <- function(is_base) {
  restore_temp_folder()
  if (!nzchar(details)) return()
  if (is_console) return(before_new_screen_page(is_base))
  look_at_plots()
  # Merely measuring text can start a page, and its PNG file, which the new page is about to finish.
  device <- current_device()
  if (!is.null(device) && device$marks == 0L && file.exists(sprintf(device$pattern, device$page))) device$blank <- device$page
}

current_device <- function() {
  pattern <- attr(.Device, "filepath")
  if (!is.null(pattern)) devices[[pattern]]
}

# Calls `action` with the device current. Returns NULL if it has been closed.
on_device <- function(device, action) {
  number <- Position(function(open) identical(attr(open, "filepath"), device$pattern), as.list(.Devices))
  if (is.na(number)) return(NULL)
  current <- grDevices::dev.cur()
  on.exit(if (current > 1L) grDevices::dev.set(current))
  grDevices::dev.set(number)
  action()
}

count_marks <- function() {
  is_mark <- function(entry) {
    operation <- entry[[2L]][[1L]]
    if (is.list(operation)) !isTRUE(operation$name %in% INVISIBLE) else !identical(operation, quote(requireNamespace("ggplot2", quietly = TRUE)))
  }
  sum(vapply(as.list(grDevices::recordPlot()[[1L]]), is_mark, NA))
}

# If a page's file was deleted, only the next page shows that it is over.
is_finished <- function(device, page) {
  sizes <- file.size(sprintf(device$pattern, page + 0:1))
  isTRUE(sizes[1L] > 0) || !is.na(sizes[2L])
}

# Notes each page that has been drawn on since the last look, or with `quietly` only catches up.
look_at_plots <- function(quietly = FALSE) {
  if (is_console) return(look_at_screen())
  note <- function(device) {
    key <- sprintf(device$pattern, device$page)
    if (quietly || !is.null(seen$pages[[key]])) return()
    seen$pages[[key]] <- list(device = device, page = device$page)
    notify("plot")
  }
  for (device in mget(sort(names(devices)), devices)) {
    while (is_finished(device, device$page)) {
      # A page that was seen in progress has been noted already if it changed.
      if (device$marks == 0L && has_drawing(device)) note(device)
      device$page <- device$page + 1L
      device$marks <- 0L
    }
    marks <- on_device(device, count_marks)
    if (is.null(marks)) {
      rm(list = device$pattern, envir = devices)
    } else if (marks != device$marks) {
      device$marks <- marks
      if (marks > 0L) note(device)
    }
  }
}

has_drawing <- function(device) {
  if (device$format == "png") return(!identical(device$blank, device$page))
  # An SVG file exists before its page does.
  path <- sprintf(device$pattern, device$page)
  file.exists(path) && any(grepl("<(path|use|image)", readLines(path)))
}

begin_watching_plots <- function() {
  look_at_plots(quietly = TRUE)
  seen$pages <- NULL
  current <- current_device()
  if (is.null(current) || current$style == details) return()

  # The figure in progress moves to a device in the style that is now wanted.
  figure <- grDevices::recordPlot()
  grDevices::dev.off()
  open_plot_file()
  if (length(figure[[1L]])) try(suppressWarnings(grDevices::replayPlot(figure)), silent = TRUE)
  look_at_plots(quietly = TRUE)
}

collect_plots <- function() {
  on.exit(seen$pages <- NULL)
  look_at_plots()
  if (!length(devices)) notify("no_device")
  lapply(unname(seen$pages), function(noted) {
    device <- noted$device
    path <- if (!is.null(noted$figure)) {
      draw_again(noted$figure, device)
    } else if (is_finished(device, noted$page)) {
      sprintf(device$pattern, noted$page)
    } else {
      draw_again(on_device(device, grDevices::recordPlot), device)
    }
    list(path = path, format = device$format, size = round(c(device$width, device$height) * device$resolution))
  })
}

# Returns the new file, or NULL if the figure can't be drawn.
draw_again <- function(figure, device) {
  force(figure)
  path <- tempfile("arf-plot-", fileext = paste0(".", device$format))
  current <- grDevices::dev.cur()
  open_like(device, gsub("%", "%%", path, fixed = TRUE))
  try(suppressMessages(suppressWarnings(grDevices::replayPlot(figure))), silent = TRUE)
  grDevices::dev.off()
  if (current > 1L) grDevices::dev.set(current)
  if (isTRUE(file.size(path) > 0)) path
}
