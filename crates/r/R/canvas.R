# Canvases: `png()` devices whose pixels the worker reads, and whose files it writes. `src/canvas` has the other half.

# Returns the canvas's number. Where `png()` would not draw with cairo, or the worker can't reach that, it opens an ordinary
# device and returns NULL.
open_png <- function(image, pattern) {
  open <- function(...) grDevices::png(pattern, image$width, image$height, res = image$resolution, ...)
  module <- file.path(.Library, "grDevices", "libs", .Platform$r_arch, "cairo.so")
  uses_cairo <- startsWith(R.version$os, "linux") && identical(getOption("bitmapType"), "cairo")
  if (!uses_cairo || !.Call(C_expect_canvas, module)) {
    open()
    return(NULL)
  }
  # If this fails, the user's next device must not be taken for the canvas.
  on.exit(.Call(C_take_canvas))
  open(type = "cairo-png")
  .Call(C_take_canvas)
}

encode_canvas <- function(canvas, image) .Call(C_encode_canvas, canvas, image$resolution)

write_image <- function(path, data) {
  cause <- .Call(C_write_image, path, data)
  if (!is.null(cause)) {
    unlink(path)
    stop_unwritten(path, cause)
  }
}

# Each image of an open page has a file of its own, so that the path in an earlier result keeps its meaning.
send_open_canvas <- function(page, files) {
  catch_loss({
    data <- encode_canvas(files$canvas, files$image)
    if (is_news(page, files, data)) {
      path <- new_image_path(files$image)
      write_image(path, data)
      send_image(page, files, files$image, path, data)
    }
  })
}

# Runs just before the device clears the page. The page is sent if `is_changed`.
finish_canvas_page <- function(page, files, number, is_changed) {
  path <- sprintf(files$pattern, number)
  finish <- function() {
    data <- encode_canvas(files$canvas, files$image)
    write_image(path, data)
    if (is_changed && is_news(page, files, data)) send_image(page, files, files$image, path, data)
  }
  # No one waits for the file of a page that was sent before, or that no request wanted.
  if (is_changed) catch_loss(finish()) else or_else(NULL, finish())
}
