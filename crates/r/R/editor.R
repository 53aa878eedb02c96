# A stand-in for a text editor, for code that no person can edit for. It says what was to be edited, and changes nothing.

# An editor for `options()`. `file.edit()` passes no `name`, and `edit()` passes the object as `name` and expects it back.
skip_editing <- function(name = NULL, file = "", title = NULL) {
  if (is.null(name) && all(nzchar(file))) {
    cat(sprintf("There is no editor here, so %s was not opened.\n", file), sep = "")
  } else {
    cat("There is no editor here, so the object is unchanged.\n")
  }
  invisible(name)
}

# Wherever R has a display, it edits tables in a window of its own, and ignores `options(editor)`. See
# `edit.data.frame()` in R's `src/library/utils/R/edit.R`.
skip_data_editor <- function() {
  unchanged <- function(name, ...) skip_editing(name)
  adapt_package(
    "utils",
    list(
      edit.data.frame = unchanged,
      edit.matrix = unchanged,
      data.entry = function(...) skip_editing(),
      dataentry = function(data, modes) skip_editing(data)
    )
  )
  when_loaded("utils", function() {
    for (class in c("data.frame", "matrix")) {
      registerS3method("edit", class, unchanged, asNamespace("utils"))
    }
  })
}

# The person's editor, while a client's request runs in their console.
persons_editor <- NULL

# An editor program would wait for ever, since a client's request has no terminal. An editor that is a function belongs to
# the person's IDE, which needs no terminal.
suspend_editor <- function() {
  if (is.character(getOption("editor"))) persons_editor <<- options(editor = skip_editing)$editor
}

resume_editor <- function() {
  if (is_console && identical(getOption("editor"), skip_editing)) options(editor = persons_editor)
}
