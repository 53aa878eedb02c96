# A stand-in for a web browser. It prints each address, and saves an HTML widget as one file that opens by itself.
# A table such as gt's is printed as text too.

show_address <- function(url) {
  path <- sub("^file://", "", url)
  printing <- Position(
    function(frame) identical(sys.function(frame), asNamespace("htmltools")$html_print),
    if (isNamespaceLoaded("htmltools")) seq_len(sys.nframe())
  )
  if (is.na(printing)) {
    note_shown_images(path)
    return(cat(url, "\n", sep = ""))
  }
  shown <- get0("x", sys.frame(sys.parents()[printing]), inherits = FALSE)
  name <- if (inherits(shown, "htmlwidget")) class(shown)[1L] else "html"
  html <- stand_alone(path)
  file <- tempfile(paste0(make.names(name), "-"), fileext = ".html")
  write_widget(html, file)
  tables <- if (!inherits(shown, "htmlwidget")) table_text(read_page(path))
  writeLines(
    if (length(tables)) {
      c(tables, sprintf("The page with this table was saved as %s", file))
    } else {
      sprintf("An interactive %s widget, which only a browser can show, was saved as %s", name, file)
    }
  )
  .Call(C_send_widget, list(name = as_utf8(name), file = basename(file), html = html))
}

# R only warns if the last part of a file can't be written, and htmltools ignores a failed copy of a widget's scripts. The
# page has those scripts in it, so on a full disk it fails here.
write_widget <- function(html, file) {
  failure <- tryCatch(writeLines(html, file, useBytes = TRUE), warning = identity, error = identity)
  if (is.null(failure)) {
    return()
  }
  unlink(file)
  stop("a widget could not be written to ", file, ": ", conditionMessage(failure), call. = FALSE)
}

read_page <- function(path) as_utf8(paste(readLines(path, warn = FALSE, encoding = "UTF-8"), collapse = "\n"))

# Returns a page's text with its scripts, styles, fonts and images inside it. htmltools has them in a folder beside the page.
stand_alone <- function(path) {
  is_style <- endsWith(path, ".css")
  text <- read_page(path)
  places <- gregexpr(
    if (is_style) "url\\(['\"]?\\K[^'\")]+" else " (?:src|href)=\"\\Klib/[^\"]+",
    text,
    perl = TRUE,
    useBytes = TRUE
  )
  embed <- function(link) {
    file <- if (nchar(link, "bytes") < 1000L) {
      file.path(dirname(path), utils::URLdecode(sub("[?#].*", "", link)))
    } else {
      ""
    }
    if (!utils::file_test("-f", file)) {
      return(link)
    }
    type <- switch(
      tools::file_ext(file),
      js = "text/javascript;charset=utf-8",
      css = "text/css;charset=utf-8",
      svg = "image/svg+xml",
      "application/octet-stream"
    )
    data <- if (endsWith(file, ".css") && !is_style) {
      charToRaw(stand_alone(file))
    } else {
      readBin(file, "raw", file.size(file))
    }
    # htmltools has loaded this package.
    base64enc::dataURI(data, type)
  }
  regmatches(text, places) <- list(vapply(regmatches(text, places)[[1L]], embed, "", USE.NAMES = FALSE))
  `Encoding<-`(text, "UTF-8")
}
