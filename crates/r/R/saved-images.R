# Sending the owner the PNG and JPEG files that a request's code saves or shows.

MOST_SAVED_IMAGES <- 100L
LARGEST_SAVED_IMAGE <- 2^25

# `devices` are the open devices that write such files. `paths` are the files that are waiting to be sent, and `shown` those of
# them that the code asked to show.
saved <- list2env(list(
  is_wanted = FALSE,
  is_set_up = FALSE,
  devices = list(),
  paths = character(),
  shown = character()
))

watch_saved_images <- function(is_wanted) {
  saved$is_wanted <- is_wanted
  if (saved$is_set_up) {
    return()
  }
  saved$is_set_up <- TRUE
  tell_after("grDevices", c("png", "jpeg"), note_device, quote(filename))
  tell_after("ragg", c("agg_png", "agg_jpeg"), note_device, quote(filename))
  tell_after("knitr", "include_graphics", note_shown_images, quote(path))
}

# Has each function call `listener` with one of its arguments as it ends. Unlike a wrapper, the changed function keeps
# its signature, which knitr and ggplot2 look at, and adds no frame to a traceback.
tell_after <- function(package, names, listener, argument) {
  when_loaded(package, function() {
    for (name in intersect(names, ls(asNamespace(package)))) {
      f <- asNamespace(package)[[name]]
      body(f) <- bquote({
        on.exit(if (!identical(returnValue(NA), NA)) .(listener)(.(argument)))
        .(body(f))
      })
      replace_function(package, name, f)
    }
  })
}

# Returns the full paths of the files that it has noted.
note_images <- function(paths) {
  paths <- if (saved$is_wanted && is.character(paths)) normalizePath(paths[file.exists(paths)])
  saved$paths <- union(saved$paths, paths)
  paths
}

note_shown_images <- function(paths) saved$shown <- union(saved$shown, note_images(paths))

note_device <- function(pattern) {
  if (!saved$is_wanted || startsWith(basename(pattern), "arf-") && dirname(pattern) == dirname(tempfile())) {
    return()
  }
  number <- grDevices::dev.cur()
  note_closed_devices(reused = number)
  # A percent sign in the working folder's name is no part of the pattern.
  folder <- normalizePath(gsub("%%", "%", dirname(pattern), fixed = TRUE), mustWork = FALSE)
  pattern <- file.path(as_file_pattern(folder), basename(pattern))
  saved$devices <- c(
    saved$devices,
    list(list(number = number, name = .Device, pattern = pattern, earlier = page_times(pattern)))
  )
}

# When each existing page of a device was written, by its path.
page_times <- function(pattern) {
  paths <- if (grepl("%[0-9]*d", gsub("%%", "", pattern, fixed = TRUE))) {
    pages <- MOST_SAVED_IMAGES
    while (file.exists(sprintf(pattern, pages + 1L))) {
      pages <- pages + 1L
    }
    sprintf(pattern, seq_len(pages))
  } else {
    gsub("%%", "%", pattern, fixed = TRUE)
  }
  paths <- paths[file.exists(paths)]
  structure(as.double(file.mtime(paths)), names = paths)
}

note_closed_devices <- function(reused = 0L) {
  is_open <- vapply(saved$devices, NA, FUN = function(device) {
    device$number != reused && identical(as.list(.Devices)[device$number], list(device$name))
  })
  for (device in saved$devices[!is_open]) {
    times <- page_times(device$pattern)
    earlier <- device$earlier[names(times)]
    note_images(as.character(names(times))[is.na(earlier) | times != earlier])
  }
  saved$devices <- saved$devices[is_open]
}

send_saved_images <- function() {
  if (!length(saved$devices) && !length(saved$paths)) {
    return()
  }
  note_closed_devices()
  paths <- saved$paths[utils::file_test("-f", saved$paths)]
  shown <- saved$shown
  saved$paths <- saved$shown <- character()
  excess <- length(paths) - MOST_SAVED_IMAGES
  if (excess > 0L) {
    print_note(
      "Only the last %d of %d saved images are sent. The first is %s.",
      MOST_SAVED_IMAGES,
      length(paths),
      paths[1L]
    )
    paths <- paths[-seq_len(excess)]
  }
  for (path in paths) {
    if (isTRUE(file.size(path) > LARGEST_SAVED_IMAGE)) {
      print_note("%s is not shown, because it is larger than %d MiB.", path, LARGEST_SAVED_IMAGE / 2^20)
    } else {
      catch_loss(send_saved_image(path, if (path %in% shown) read_shown_image(path) else read_saved_image(path)))
    }
  }
}

print_note <- function(template, ...) cat(sprintf(template, ...), "\n", sep = "", file = stderr())

send_saved_image <- function(path, data) {
  image <- if (!is.null(data)) describe_image(data)
  if (!is.null(image)) .Call(C_send_plot, c(image, list(saved_as = as_utf8(path), data = data)))
}

# Returns NULL for a blank image. Packages such as plotly open a device only to measure text, and leave such an image behind.
read_saved_image <- function(path) {
  data <- read_image(path)
  if (!is.null(data) && !.Call(C_is_blank_image, data)) data
}

# The code can show any file, so a file that is no complete image is not an error.
read_shown_image <- function(path) {
  data <- tryCatch(readBin(path, "raw", file.size(path)), condition = function(condition) raw())
  if (.Call(C_is_complete_image, data)) data
}

# Returns the format and size, or NULL if the bytes are not those of a PNG or JPEG image.
describe_image <- function(data) {
  number <- function(at, bytes) sum(as.integer(data[at + seq_len(bytes)]) * 256^((bytes - 1L):0L))
  if (identical(data[1:4], SIGNATURES$`a PNG image`)) {
    return(list(format = "png", width = number(16L, 4L), height = number(20L, 4L)))
  }
  at <- 2
  # A JPEG is a chain of segments, of which the start of a frame has the size.
  while (identical(data[1:3], SIGNATURES$`a JPEG image`) && at + 9 < length(data)) {
    if (number(at, 2L) %in% 0xffc0:0xffc2) {
      return(list(format = "jpeg", width = number(at + 7, 2L), height = number(at + 5, 2L)))
    }
    at <- at + 2 + number(at + 2, 2L)
  }
  NULL
}
