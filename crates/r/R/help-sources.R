# The help of a package that was loaded from its source, as by `load_all()`. It has Rd files in `man`, and no index of them.

source_packages <- function() {
  Filter(
    function(package) !file.exists(file.path(getNamespaceInfo(package, "path"), "Meta", "package.rds")),
    setdiff(loadedNamespaces(), "base")
  )
}

# What has been read of each Rd file, by its path.
read_pages <- new.env()

# Returns a list of pages, each with its `path`, `package`, `topic`, `title`, `aliases`, `concepts` and `keywords`.
source_pages <- function(packages = NULL) {
  pages <- lapply(
    Filter(function(package) is.null(packages) || package %in% packages, source_packages()),
    function(package) {
      paths <- list.files(file.path(getNamespaceInfo(package, "path"), "man"), "\\.[Rr]d$", full.names = TRUE)
      lapply(paths, function(path) or_else(NULL, read_source_page(path, package)))
    }
  )
  Filter(length, unlist(pages, recursive = FALSE))
}

# Parsing is slow, so a page is parsed again only if its text has changed.
read_source_page <- function(path, package) {
  text <- readLines(path, warn = FALSE)
  if (!identical(read_pages[[path]]$text, text)) {
    rd <- parse_source_page(path)
    tags <- vapply(rd, attr, "", "Rd_tag")
    field <- function(tag) {
      trimws(squeeze(vapply(rd[tags == tag], function(part) paste(unlist(part), collapse = ""), "")))
    }
    aliases <- field("\\alias")
    read_pages[[path]] <- list(
      text = text,
      path = path,
      package = package,
      topic = c(intersect(field("\\name"), aliases), aliases, field("\\name"))[[1L]],
      title = c(field("\\title"), "")[[1L]],
      aliases = aliases,
      concepts = field("\\concept"),
      keywords = field("\\keyword")
    )
  }
  read_pages[[path]]
}

parse_source_page <- function(path) {
  macros <- tools::loadPkgRdMacros(dirname(dirname(path)), file.path(R.home("share"), "Rd", "macros", "system.Rd"))
  tools::parse_Rd(path, encoding = "UTF-8", macros = macros, permissive = TRUE)
}

field_of <- function(pages, name) vapply(pages, function(page) paste(page[[name]], collapse = " "), "")
