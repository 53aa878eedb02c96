# A console's default device is the person's: a window or, with no screen, Rplots.pdf. That device writes no image files, so
# R's graphics engine records its pages, and the worker draws them again for a request that wants them.

watch_screen <- function() {
  is_screen <- grDevices::dev.interactive() || isTRUE(grepl("^Rplots[0-9]*[.]pdf$", attr(.Device, "filepath")))
  if (is_screen) .Call(C_watch_device, NULL, FALSE)
}

# The person's own pages are recorded too, since a client may add to them.
watch_new_screens <- function() {
  before_new_page <- function() {
    # This opens the default device if none is open. The plot is about to do that, and to report any failure.
    tryCatch(grDevices::dev.size(), error = function(condition) NULL)
    watch_screen()
  }
  after_new_page <- function() .Call(C_send_finished_pages)
  setHook("before.plot.new", before_new_page)
  setHook("before.grid.newpage", before_new_page)
  setHook("plot.new", after_new_page)
  setHook("grid.newpage", after_new_page)

  # To the device, playing a recorded plot looks just like redrawing a window, which is no new page.
  adapt_package(
    "grDevices",
    list(replayPlot = function(x, ...) {
      .Call(C_end_screen_page)
      originals$replayPlot(x, ...)
    })
  )
}

# grid can draw without starting a page, and then no hook runs. So for the length of a request that wants plots, the
# default device is opened by `open_watched_screen()`, and the person's choice of device is kept here.
persons_device <- NULL

open_watched_screen <- function(...) {
  options(device = persons_device)
  on.exit(options(device = open_watched_screen))
  # Unlike `dev.new()`, which takes care not to overwrite a file, this is what R does when it needs a first device.
  if (grDevices::dev.cur() == 1L && !...length()) {
    grDevices::dev.size()
  } else {
    grDevices::dev.new(...)
  }
  .Call(C_watch_device, NULL, FALSE)
  invisible()
}

begin_screen_request <- function() {
  watch_screen()
  persons_device <<- options(device = open_watched_screen)$device
}

end_screen_request <- function() {
  if (identical(getOption("device"), open_watched_screen)) options(device = persons_device)
}

# A worker that was forked from a checkpoint can't go on writing the original worker's Rplots.pdf, so it opens a new device.
reopen_screen <- function() {
  suppressMessages(grDevices::dev.new())
  .Call(C_watch_device, NULL, FALSE)
}

# The person's last pages, by key. A key has the pid in it, so a page that was undone can't be taken for a later one.
kept_snapshots <- list()
snapshots_made <- 0L
MOST_KEPT_SNAPSHOTS <- 8L

keep_snapshot <- function(snapshot) {
  key <- paste(Sys.getpid(), snapshots_made <<- snapshots_made + 1L)
  kept_snapshots[[key]] <<- snapshot
  if (length(kept_snapshots) > MOST_KEPT_SNAPSHOTS) {
    kept_snapshots[[1L]] <<- NULL
  }
  .Call(C_send_kept_plot, key)
}

# Returns NULL if the page is no longer kept.
draw_kept_plot <- function(request) {
  snapshot <- kept_snapshots[[request$key]]
  if (is.null(snapshot)) {
    return(NULL)
  }
  path <- draw_snapshot(snapshot, plot_style)
  data <- read_image(path)
  if (!is.null(data)) c(plot_style, list(name = basename(path), data = data))
}
