# A client's request that the person at the console watches. Its output has colour, and its help goes to the client alone.

# For each function that is replaced for the length of the request: its place, its name, and both versions.
swapped <- list()
persons_pager <- NULL

begin_watched_request <- function() {
  methods <- baseenv()$.__S3MethodsTable__.
  swap(methods, "print.help_files_with_topic", function(x, ...) {
    send_page(
      if (length(x) && !attr(x, "tried_all_packages")) {
        show_topic(attr(x, "topic"), as.character(x))$text
      } else {
        search_help(attr(x, "topic"))$text
      }
    )
    invisible(x)
  })
  swap(methods, "print.vignette", function(x, ...) {
    send_page(vignette_text(unlist(unclass(x))))
    invisible(x)
  })
  # Packages ask this before they use colour. Their own options for forcing it would colour files and captured text too.
  swap(baseenv(), "isatty", function(con) {
    inherits(con, "terminal") && (as.integer(con) %in% 1:2 || .Internal(isatty(con)))
  })
  persons_pager <<- options(pager = page_to_client)$pager
  suspend_editor()
}

end_watched_request <- function() {
  for (entry in swapped) {
    if (identical(entry$place[[entry$name]], entry$ours)) overwrite(entry$place, entry$name, entry$theirs)
  }
  swapped <<- list()
  if (identical(getOption("pager"), page_to_client)) {
    options(pager = persons_pager)
  }
  resume_editor()
}

swap <- function(place, name, ours) {
  if (is.null(place[[name]])) {
    return()
  }
  swapped[[name]] <<- list(place = place, name = name, ours = ours, theirs = place[[name]])
  overwrite(place, name, ours)
}

page_to_client <- function(...) send_page(utils::capture.output(print_files(...)))

send_page <- function(lines) {
  if (sink.number() > 0L) writeLines(lines) else .Call(C_send_page, as_utf8(paste0(lines, "\n", collapse = "")))
}
