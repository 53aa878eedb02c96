# Copying some variables from one R to another. They go as one serialized environment, so those that share an object still do.

# A variable that holds a pointer into this process would not work in another, so it is named and left out.
pack_variables <- function(request) {
  names <- intersect(request$names, ls(globalenv(), all.names = TRUE, sorted = FALSE))
  with_pointers <- Filter(function(name) holds_pointer(name, globalenv()), names)
  variables <- new.env(parent = emptyenv())
  copy_bindings(setdiff(names, with_pointers), globalenv(), variables)
  list(
    bytes = suppressWarnings(serialize(variables, NULL, xdr = FALSE)),
    with_pointers = as_utf8(as.character(with_pointers))
  )
}

# Each of `request$names` that was not packed is removed.
unpack_variables <- function(request) {
  variables <- with_unlimited_cells(suppressWarnings(unserialize(request$bytes)))
  if (isNamespaceLoaded("data.table")) {
    repair_tables(variables, utils::hashtab("address"))
  }
  rm(list = intersect(request$names, ls(globalenv(), all.names = TRUE, sorted = FALSE)), envir = globalenv())
  copy_bindings(ls(variables, all.names = TRUE, sorted = FALSE), variables, globalenv())
  NULL
}

attach_package <- function(request) {
  suppressWarnings(suppressMessages(library(request$name, character.only = TRUE)))
  NULL
}
