# The default graphics device, which writes a file for each page, and turning pages into images for the owner.
# `src/plots.rs` knows which pages a request drew on, and calls the functions here.
#
# A page's device stays open for the next request to add to. The image of a canvas (`canvas.R`) is made from its pixels. On any
# other device a finished page is its file, and an open page is drawn again on a second device. Devices that the user opened are
# never touched.

# By default a page is 7 by 7 inches, like R's own, so that every layout which fits there fits here.
set_plot_style <- function(format = "png", width = 840, height = 840, resolution = 120) {
  plot_style <<- list(format = format, width = width, height = height, resolution = resolution)
}
plot_style <- NULL
set_plot_style()

# `dev.new()` passes its arguments on, with sizes in inches unless it says otherwise.
open_default_device <- function(width = NULL, height = NULL, units = "in", ...) {
  if (!capabilities("cairo") && !capabilities("aqua") && .Platform$OS.type != "windows") {
    return(grDevices::pdf(tempfile("arf-headless-plot-", fileext = ".pdf")))
  }
  pixels_per_unit <- plot_style$resolution / c(`in` = 1, px = plot_style$resolution, cm = 2.54, mm = 25.4)[[units]]
  image <- plot_style
  if (!is.null(width)) {
    image$width <- round(width * pixels_per_unit)
  }
  if (!is.null(height)) {
    image$height <- round(height * pixels_per_unit)
  }
  open_own_device(image, plot_style)
}

# `image` has the device's format and size. `style` has those that the request asked for, which differ if `dev.new()` gave a size.
open_own_device <- function(image, style) {
  pattern <- new_page_pattern(image)
  canvas <- open_device(image, pattern)
  files <- list2env(list(image = image, pattern = pattern, canvas = canvas, opened_in = style))
  .Call(C_watch_device, files, !is.null(canvas))
  invisible()
}

new_page_pattern <- function(image) paste0(as_file_pattern(tempfile("arf-headless-plot-")), "-%03d.", image$format)

new_image_path <- function(image) tempfile("arf-plot-", fileext = paste0(".", image$format))

# Returns the number of the device's canvas, or NULL if it has none.
open_device <- function(image, pattern) {
  .Call(C_check_temp_folder)
  if (image$format == "png") {
    return(open_png(image, pattern))
  }
  grDevices::svg(pattern, image$width / image$resolution, image$height / image$resolution, onefile = FALSE)
  NULL
}

# A device takes a percent sign in a file's name for the place of the page number.
as_file_pattern <- function(path) gsub("%", "%%", path, fixed = TRUE)

# Runs before a request that wants plots. `files` describes the current device.
prepare_device <- function(files) {
  if (identical(files$opened_in, plot_style)) {
    return()
  }
  # The figure in progress moves to a device in the style that is now wanted.
  figure <- grDevices::recordPlot()
  grDevices::dev.off()
  open_default_device()
  replay(figure)
}

# An open page may have to be drawn again from its display list, so our devices keep that list even if told not to.
control_device <- function(displaylist = c("inhibit", "enable")) {
  if (is.environment(.Call(C_describe_device))) invisible() else originals$dev.control(displaylist)
}

is_page_prompt <- function(prompt) prompt == gettext("Hit <Return> to see next plot: ", domain = "R", trim = FALSE)

# Sends a finished page. Returns FALSE if the page's file is gone, so that the page has to be drawn again.
send_page_file <- function(page, files, number) {
  path <- sprintf(files$pattern, number)
  if (!file.exists(path)) {
    return(FALSE)
  }
  catch_loss(send_image_file(page, files, files$image, path))
  TRUE
}

# Returns FALSE if it was interrupted.
send_snapshot <- function(page, files, snapshot) {
  image <- if (is.null(files)) plot_style else files$image
  tryCatch(interrupt = function(condition) FALSE, {
    catch_loss(send_image_file(page, files, image, draw_snapshot(snapshot, image)))
    TRUE
  })
}

# Returns the image's path.
draw_snapshot <- function(snapshot, image) {
  path <- new_image_path(image)
  figure <- structure(as.list(snapshot), pid = Sys.getpid(), class = "recordedplot")
  current <- grDevices::dev.cur()
  canvas <- open_device(image, as_file_pattern(path))
  scratch <- grDevices::dev.cur()
  on.exit({
    grDevices::dev.off(scratch)
    if (current > 1L) grDevices::dev.set(current)
  })
  failure <- allowInterrupts(replay(figure))
  if (!is.null(failure)) {
    stop("a plot could not be drawn again for its image: ", conditionMessage(failure), call. = FALSE)
  }
  if (!is.null(canvas) && !is_empty_figure(figure)) {
    write_image(path, encode_canvas(canvas, image))
  }
  path
}

is_empty_figure <- function(figure) !length(figure) || !length(figure[[1L]])

# Returns the error that stopped the drawing, or NULL. Drawing a plot again can run R code, such as ggrepel's. That code's
# warnings were reported the first time, and it must not advance the user's random seed.
replay <- function(figure) {
  if (is_empty_figure(figure)) {
    return(NULL)
  }
  seed <- get0(".Random.seed", globalenv(), inherits = FALSE)
  on.exit(if (!is.null(seed)) assign(".Random.seed", seed, globalenv()))
  tryCatch(error = identity, {
    suppressMessages(suppressWarnings(grDevices::replayPlot(figure)))
    NULL
  })
}

send_image_file <- function(page, files, image, path) {
  force(path)
  # The remains of an image are of no use, and take space on a disk that may be full.
  data <- withCallingHandlers(read_image(path), error = function(condition) unlink(path))
  if (!is.null(data) && is_news(page, files, data)) send_image(page, files, image, path, data)
}

# A device also reports calls that leave no mark, such as `clip()`. A blank image is news only if it replaces another.
is_news <- function(page, files, data) {
  if (identical(files$last_sent[[1L]], page)) {
    !identical(files$last_sent[[2L]], data)
  } else {
    !.Call(C_is_blank_image, data)
  }
}

send_image <- function(page, files, image, path, data) {
  if (!is.null(files)) {
    files$last_sent <- list(page, data)
  }
  .Call(
    C_send_plot,
    list(
      page = page,
      format = image$format,
      width = image$width,
      height = image$height,
      name = basename(path),
      data = data
    )
  )
}

# Returns the bytes that a device has written, or NULL if it had no page to write. An incomplete image is an error.
read_image <- function(path) {
  size <- max(0, file.size(path), na.rm = TRUE)
  data <- if (size > 0) readBin(path, "raw", size)
  if (size > 0 && .Call(C_is_complete_image, data)) {
    return(data)
  }
  cause <- .Call(C_find_write_error, path)
  if (is.null(cause) && size == 0) {
    return(NULL)
  }
  stop_unwritten(path, if (is.null(cause)) "the file is incomplete" else cause)
}

stop_unwritten <- function(path, cause) stop("a plot could not be written to ", path, ": ", cause, call. = FALSE)

# An error in `sending` means that an image is lost. `src/plots.rs` reports that at the request's end, with the next two functions.
catch_loss <- function(sending) tryCatch(sending, error = function(error) .Call(C_note_lost_image, message_of(error)))

print_loss <- function(message) cat("Error: ", message, "\n", sep = "", file = stderr())

fail_for_loss <- function(message) {
  seen$error <- errorCondition(paste("the code ran to its end, but", message), class = "arf_lost_image")
  seen$stack <- NULL
}
