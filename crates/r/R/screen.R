# A console's default device is the person's: a window or, with no screen, Rplots.pdf. Its pages aren't files of ours,
# so each is recorded as it changes, and drawn again if a request wants it.

screen <- new.env()

is_screen_current <- function() {
  grDevices::dev.interactive() || isTRUE(grepl("^Rplots[0-9]*[.]pdf$", attr(.Device, "filepath")))
}

begin_watching_screen <- function() {
  watch_new_pages()
  screen$key <- NULL
  screen$marks <- if (is_screen_current()) count_marks() else 0L
  notify("device")
}

look_at_screen <- function() {
  if (!is_screen_current()) return()
  # A file device keeps no record until it is asked to.
  if (!asNamespace("grDevices")$dev.displaylist()) grDevices::dev.control("enable")
  marks <- count_marks()
  if (marks > 0L && marks != screen$marks) {
    if (is.null(screen$key)) {
      screen$key <- paste("screen", length(seen$pages))
      notify("plot")
    }
    seen$pages[[screen$key]] <- list(device = describe_device(), figure = grDevices::recordPlot())
  }
  screen$marks <- marks
}

before_new_screen_page <- function(is_base) {
  # The plot is about to open it anyway, and it has to be recording by then.
  if (grDevices::dev.cur() == 1L) grDevices::dev.new()
  look_at_screen()
  if (is_screen_current() && (!is_base || graphics::par("page"))) {
    screen$key <- NULL
    screen$marks <- 0L
  }
}
