# A console's default device is the person's: a window or, with no screen, Rplots.pdf. Its pages aren't files of ours, so
# the engine records them, and they are drawn again for a request that wants them.

watch_screen <- function() {
  is_screen <- grDevices::dev.interactive() || isTRUE(grepl("^Rplots[0-9]*[.]pdf$", attr(.Device, "filepath")))
  if (is_screen) .Call(C_watch_device, NULL)
}

watch_new_screens <- function() {
  before_new_page <- function() {
    # This opens the default device if none is open. The plot is about to do that, and to report any failure.
    tryCatch(grDevices::dev.size(), error = function(condition) NULL)
    watch_screen()
  }
  setHook("before.plot.new", before_new_page)
  setHook("before.grid.newpage", before_new_page)
}
