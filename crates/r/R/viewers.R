# Showing tables and files as text, for when there is no window or pager to show them in.

VIEWED_ROWS <- 10L
VIEWED_COLUMNS <- 50L

# The first bytes of formats that aren't text.
SIGNATURES <- list(
  `a PNG image` = as.raw(c(0x89, 0x50, 0x4e, 0x47)),
  `a JPEG image` = as.raw(c(0xff, 0xd8, 0xff)),
  `a GIF image` = charToRaw("GIF89a"),
  `a PDF document` = charToRaw("%PDF-"),
  `a ZIP archive or an Office document` = as.raw(c(0x50, 0x4b, 0x03, 0x04))
)

view <- function(x, title) {
  if (missing(title)) {
    title <- paste("Data:", deparse(substitute(x), nlines = 1L))
  }
  has_display <- is_console && (.Platform$OS.type == "windows" || capabilities("X11"))
  if (has_display) {
    return(originals$View(x, title))
  }

  table <- if (length(dim(x)) == 2L && !is.table(x)) {
    x
  } else if (is.atomic(x)) {
    tryCatch(as.data.frame(x), error = function(condition) NULL)
  }
  top <- if (!is.null(table)) tryCatch(as.data.frame(utils::head(table, VIEWED_ROWS)), error = function(condition) NULL)
  if (is.null(top)) {
    cat(title, "\n", sep = "")
    return(utils::str(x, max.level = 1L, list.len = VIEWED_COLUMNS, give.attr = FALSE))
  }
  size <- dim(table)
  shown <- pmin(size, c(VIEWED_ROWS, VIEWED_COLUMNS))
  counted <- function(counts) paste(big_number(counts), ifelse(counts %in% 1, c("row", "column"), c("rows", "columns")))
  first <- if (any(shown < size, na.rm = TRUE)) {
    paste0("; the first ", paste(counted(shown)[which(shown < size)], collapse = " and "))
  }
  cat(title, " (", paste(counted(size), collapse = ", "), first, ")\n", sep = "")
  print(top[seq_len(shown[2L])])
  invisible()
}

# Sends text to the user's pager only if there is a terminal to page on, and prints it otherwise. There is no terminal
# while a client's output is captured.
guard_pager <- function() {
  pager <- getOption("pager")
  options(pager = function(files, header, title, delete.file) {
    if (!.Internal(isatty(1L)) || sink.number() > 0L || length(unlist(lapply(files, binary_kind)))) {
      return(print_files(files, header, title, delete.file))
    }
    file.show(files, header = header, title = title, delete.file = delete.file, pager = pager)
  })
}

# A pager for `options()`.
print_files <- function(files, header, title, delete.file) {
  if (delete.file) {
    on.exit(unlink(files))
  }
  for (i in seq_along(files)) {
    if (isTRUE(nzchar(header[i], keepNA = TRUE))) {
      cat(header[i], "\n\n", sep = "")
    }
    kind <- binary_kind(files[i])
    if (!utils::file_test("-f", files[i])) {
      cat(files[i], if (dir.exists(files[i])) "is a folder.\n" else "does not exist.\n")
    } else if (!is.null(kind)) {
      cat(sprintf("%s is %s of %s bytes, not text.\n", files[i], kind, big_number(file.size(files[i]))))
    } else {
      # Help pages underline by overstriking.
      writeLines(gsub("_\b", "", readLines(files[i], warn = FALSE), fixed = TRUE, useBytes = TRUE))
    }
  }
}

# Returns the words for a file's format, or NULL for text. Like `readLines()`, this function reads a compressed file's content.
binary_kind <- function(path) {
  if (!file.exists(path) || dir.exists(path)) {
    return(NULL)
  }
  connection <- gzfile(path, "rb")
  on.exit(close(connection))
  start <- readBin(connection, "raw", 8192L)
  kind <- names(Filter(function(signature) identical(start[seq_along(signature)], signature), SIGNATURES))
  if (length(kind)) {
    kind
  } else if (any(start == 0)) {
    "a binary file"
  }
}

big_number <- function(count) format(count, big.mark = ",", decimal.mark = ".", scientific = FALSE, trim = TRUE)
