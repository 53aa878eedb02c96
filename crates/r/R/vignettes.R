# A vignette as text.

vignette_help <- function(name, package) {
  all <- tools::getVignetteInfo(package)
  found <- all[all[, "Topic"] == name, , drop = FALSE]
  found <- found[order(match(found[, "Package"], .packages())), , drop = FALSE]
  if (nrow(found)) {
    found_help("vignette", vignette_text(found[1L, ]), sprintf("vignette:%s::%s", found[-1L, "Package"], name))
  }
}

# The source is text already. Some packages ship only a PDF, or a stub of a source that stands for one.
vignette_text <- function(about) {
  source <- file.path(about[["Dir"]], "doc", about[["File"]])
  built <- file.path(about[["Dir"]], "doc", about[["PDF"]])
  lines <- if (utils::file_test("-f", source)) as_utf8(readLines(source, warn = FALSE))
  body <- if (length(lines) && !endsWith(source, ".asis") && !any(grepl("\\includepdf", lines, fixed = TRUE))) {
    without_preamble(lines)
  } else if (endsWith(built, ".html") && file.exists(built)) {
    html_text(as_utf8(readLines(built, warn = FALSE)))
  } else if (file.exists(built) && nzchar(Sys.which("pdftotext"))) {
    system2("pdftotext", c("-enc UTF-8", shQuote(built), "-"), stdout = TRUE)
  } else if (file.exists(built)) {
    sprintf("It is installed only as a PDF, which needs the program pdftotext to be read here: %s", built)
  } else {
    "The package was installed without this vignette's files."
  }
  c(sprintf("%s {%s}", as_utf8(about[["Title"]]), about[["Package"]]), compact(body))
}

without_preamble <- function(lines) {
  start <- if (isTRUE(trimws(lines[1L]) == "---")) {
    which(trimws(lines) == "---")[2L]
  } else {
    grep("\\begin{document}", lines, fixed = TRUE)[1L]
  }
  if (is.na(start)) lines else lines[-seq_len(start)]
}
