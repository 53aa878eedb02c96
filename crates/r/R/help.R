# The documentation of what is installed, as compact text. No package is loaded for it, and there is never a menu.

MOST_MATCHES <- 20L

# R warns of a package that has no index, and would print that warning with the next request's output.
find_help <- function(request) suppressWarnings(answer_query(trimws(request$query)))

# docs/api.md has the forms of a query.
answer_query <- function(query) {
  query <- sub("^\\?$", "`?`", query)
  parts <- regmatches(
    query,
    regexec("^(\\?\\?|\\?|vignette:|package:)?\\s*(?:([[:alpha:]][[:alnum:].]*):::?)?(.*)$", query, perl = TRUE)
  )[[1L]]
  form <- parts[2L]
  package <- if (isTRUE(nzchar(parts[3L]))) parts[3L]
  name <- sub("^([`\"'])(.+)\\1$", "\\2", sub("(.)\\(\\)$", "\\1", parts[4L]))
  if (is.na(form)) {
    return(search_help(query))
  }
  if (form == "package:") {
    package <- name
  }
  if (!is.null(package) && !is_installed(package)) {
    return(found_help("none", sprintf("The package %s is not installed.", package)))
  }
  if (form == "package:" || !is.null(package) && !nzchar(name)) {
    return(package_help(package))
  }
  ways <- switch(
    form,
    `??` = list(),
    `vignette:` = list(vignette_help),
    list(
      function(name, package) {
        if (is.null(package) && is.null(attached_function(name)) && is_installed(name)) package_help(name)
      },
      topic_help,
      vignette_help
    )
  )
  for (way in ways) {
    if (nzchar(name) && !is.null(help <- way(name, package))) return(help)
  }
  search_help(name, package)
}

found_help <- function(kind, lines, others = character()) {
  lines <- c(lines, if (length(others)) paste("Also under this name:", toString(others)))
  list(kind = kind, text = as_utf8(paste(lines, collapse = "\n")), others = as_utf8(others))
}

is_installed <- function(package) {
  grepl("^[[:alpha:]][[:alnum:].]*$", package) && length(find.package(package, quiet = TRUE)) > 0L
}

# The search starts after the global environment, whose functions have no help and whose promises must not be forced.
attached_function <- function(name) if (nchar(name, "bytes") < 256L) get0(name, as.environment(2L), mode = "function")

topic_help <- function(topic, package) {
  pages <- function(packages) {
    as.character(do.call(utils::help, list(topic, packages, help_type = "text", try.all.packages = FALSE)))
  }
  in_sources <- Filter(function(page) topic %in% page$aliases, source_pages(package))
  paths <- c(`names<-`(field_of(in_sources, "path"), field_of(in_sources, "package")), pages(package))
  if (!length(paths) && is.null(package)) {
    paths <- pages(.packages(all.available = TRUE))
  }
  if (length(paths)) show_topic(topic, paths)
}

# Of several pages, this shows the one for the function that R would call. The path of an Rd file is named by its package.
show_topic <- function(topic, paths) {
  packages <- if (is.null(names(paths))) character(length(paths)) else names(paths)
  packages[!nzchar(packages)] <- basename(dirname(dirname(paths[!nzchar(packages)])))
  is_reexport <- basename(paths) %in% c("reexports", "reexports.Rd")
  # `utils::find()` would list every attached package's names for this.
  holders <- search()[vapply(seq_along(search()), function(at) exists(topic, at, inherits = FALSE), NA)]
  called <- attached_function(topic)
  home <- if (is.function(called) && !is.primitive(called)) environmentName(topenv(environment(called)))
  # A package's page of re-exports only points elsewhere.
  ranks <- order(
    is_reexport,
    match(packages, c(sub("^package:", "", holders), home, .packages()))
  )
  others <- ranks[-1L][!is_reexport[ranks[-1L]]]
  found_help(
    "topic",
    render_topic(paths[ranks[1L]], packages[ranks[1L]]),
    sprintf("%s::%s", unique(packages[others]), topic)
  )
}

render_topic <- function(path, package) {
  output <- rawConnection(raw(), "r+")
  on.exit(close(output))
  # A paragraph is one line with no indent, which takes a fifth fewer characters than R's own layout.
  layout <- list(
    width = 10000L,
    minIndent = 0L,
    extraIndent = 0L,
    sectionIndent = 0L,
    sectionExtra = 0L,
    itemBullet = "* ",
    underline_titles = FALSE,
    code_quote = FALSE
  )
  is_source <- package %in% source_packages()
  page <- if (is_source) parse_source_page(path) else asNamespace("utils")$.getHelpFile(path)
  # Any client may ask for help, so the code in a source page's `\Sexpr` is not run.
  stages <- if (is_source) character() else "render"
  tools::Rd2txt(page, output, package, stages = stages, outputEncoding = "UTF-8", options = layout)
  seek(output, 0L)
  c(
    sprintf("%s {%s}", sub("\\.[Rr]d$", "", basename(path)), package),
    compact(readLines(output, encoding = "UTF-8")[-1L])
  )
}

compact <- function(lines) {
  lines <- trimws(gsub(" {20,}", "  ", as_utf8(lines), perl = TRUE), "right")
  lines[nzchar(lines)]
}

package_help <- function(package) {
  about <- utils::packageDescription(package)
  path <- system.file("Meta", "Rd.rds", package = package)
  pages <- if (nzchar(path)) readRDS(path)
  is_listed <- !vapply(pages$Keywords, is.element, NA, el = "internal")
  topics <- unlist(Map(
    function(name, aliases) if (name %in% aliases || !length(aliases)) name else aliases[1L],
    pages$Name,
    pages$Aliases
  ))
  in_source <- Filter(function(page) !"internal" %in% page$keywords, source_pages(package))
  vignettes <- tools::getVignetteInfo(package)
  found_help(
    "package",
    squeeze(c(
      sprintf("%s %s: %s", package, about$Version, about$Title),
      about$Description,
      sprintf("vignette:%s::%s: %s", package, vignettes[, "Topic"], vignettes[, "Title"]),
      sprintf("%s: %s", topics[is_listed], pages$Title[is_listed]),
      sprintf("%s: %s", field_of(in_source, "topic"), field_of(in_source, "title"))
    ))
  )
}

squeeze <- function(text) gsub("\\s+", " ", as_utf8(text))

search_help <- function(query, package = NULL) {
  found <- rank_pages(query, package)
  count <- nrow(found$pages)
  if (!count) {
    return(found_help(
      "none",
      sprintf("No installed help matches %s.", encodeString(shorten(query, 100L), quote = '"'))
    ))
  }
  best <- utils::head(found$pages, MOST_MATCHES)
  found_help(
    "search",
    c(
      sprintf("%d pages match%s:", count, if (found$is_partial) " some of the words" else ""),
      sprintf(
        "%s%s::%s: %s",
        ifelse(best$Type == "vignette", "vignette:", ""),
        best$Package,
        best$Topic,
        squeeze(best$Title)
      ),
      if (count > MOST_MATCHES) "..."
    )
  )
}

# For a person, who mistypes and abbreviates.
list_help_pages <- function(request) {
  best <- utils::head(rank_pages(request$query, NULL, is_fuzzy = TRUE)$pages, MOST_MATCHES)
  list(types = best$Type, packages = best$Package, topics = as_utf8(best$Topic), titles = squeeze(best$Title))
}

# Finds the pages whose names, title and concepts have all of the words or, failing that, the most of them. The best come first.
rank_pages <- function(query, package, is_fuzzy = FALSE) {
  words <- Filter(nzchar, strsplit(tolower(query), "\\s+")[[1L]])
  index <- index_pages()
  pages <- index$pages
  titles <- index$titles
  everything <- index$everything
  if (is_fuzzy) {
    words <- lapply(words, nearest_word, everything)
  }
  count_in <- function(texts) Reduce(`+`, lapply(words, grepl, texts, fixed = TRUE), integer(length(texts)))
  counts <- count_in(everything) * (pages$Type != "demo" & (is.null(package) | pages$Package %in% package))
  matches <- which(counts > 0L & counts == max(counts) & 2L * counts > length(words) - 1L)
  named <- if (length(words) == 1L) index$aliases$ID[tolower(index$aliases$Alias) %in% words]
  is_named <- pages$ID[matches] %in% named
  ranks <- order(
    !is_named,
    -count_in(titles[matches]),
    !pages$Package[matches] %in% .packages(),
    nchar(titles[matches])
  )
  list(pages = pages[matches[ranks], ], is_partial = max(counts) < length(words))
}

page_index <- NULL

# The words of each page, in lower case. R keeps its database until a package is installed or removed, and so this is kept too.
index_pages <- function() {
  database <- suppressWarnings(utils::hsearch_db(verbose = FALSE))
  sources <- source_pages()
  if (!identical(list(database, sources), page_index$made_from)) {
    # A package that is loaded from its source may be installed too, with older pages.
    pages <- database$Base[!database$Base$Package %in% source_packages(), c("ID", "Type", "Package", "Topic", "Title")]
    ids <- field_of(sources, "path")
    pages <- rbind(
      pages,
      data.frame(
        ID = ids,
        Type = rep("help", length(ids)),
        Package = field_of(sources, "package"),
        Topic = field_of(sources, "topic"),
        Title = field_of(sources, "title")
      )
    )
    with_sources <- function(table, column, field) {
      values <- lapply(sources, `[[`, field)
      `names<-`(list(c(table$ID, rep(ids, lengths(values))), c(table[[column]], unlist(values))), c("ID", column))
    }
    aliases <- with_sources(database$Aliases, "Alias", "aliases")
    concepts <- with_sources(database$Concepts, "Concept", "concepts")
    terms <- function(table) vapply(split(table[[2L]], factor(table$ID, pages$ID)), paste, "", collapse = " ")
    titles <- tolower(as_utf8(paste(pages$Topic, pages$Title)))
    others <- tolower(as_utf8(paste(pages$Package, terms(aliases), terms(concepts))))
    page_index <<- list(
      made_from = list(database, sources),
      pages = pages,
      aliases = aliases,
      titles = titles,
      everything = paste(titles, others)
    )
  }
  page_index
}

# A word that no text has is taken for the known word that needs the fewest changes. Letters that were left out count for less.
nearest_word <- function(word, texts) {
  if (any(grepl(word, texts, fixed = TRUE))) {
    return(word)
  }
  known <- unique(unlist(strsplit(texts, " ", fixed = TRUE)))
  distances <- utils::adist(word, known, costs = list(insertions = 1L, deletions = 2L, substitutions = 3L))
  if (min(distances) < nchar(word)) known[which.min(distances)] else word
}

# Has `?topic` and `vignette()` print these texts.
print_help_as_text <- function() {
  original <- asNamespace("utils")$print.help_files_with_topic
  registerS3method("print", "help_files_with_topic", envir = baseenv(), function(x, ...) {
    if (!length(x) || attr(x, "type") != "text" || attr(x, "tried_all_packages")) {
      return(original(x, ...))
    }
    writeLines(show_topic(attr(x, "topic"), as.character(x))$text)
    invisible(x)
  })
  registerS3method("print", "vignette", envir = baseenv(), function(x, ...) {
    writeLines(vignette_text(unlist(unclass(x))))
    invisible(x)
  })
}
