# Copying some variables from one R to another. They go as one serialized environment, so those that share an object still do.

# A variable that holds a pointer into this process would not work in another, so it is named.
pack_variables <- function(request) {
  names <- intersect(request$names, ls(globalenv(), all.names = TRUE, sorted = FALSE))
  with_pointers <- Filter(function(name) holds_pointer(name, globalenv()), names)
  variables <- new.env(parent = emptyenv())
  copy_bindings(if (request$keeps_pointers) names else setdiff(names, with_pointers), globalenv(), variables)
  attr(variables, "classes") <- own_classes_of(variables)
  list(
    bytes = suppressWarnings(serialize(variables, NULL, xdr = FALSE)),
    missing = as_utf8(setdiff(request$names, names)),
    with_pointers = as_utf8(as.character(with_pointers)),
    namespaces = loadedNamespaces()
  )
}

# The definitions of the variables' S4 classes that were made at the prompt, under the names that R keeps them by.
own_classes_of <- function(variables) {
  names <- Filter(function(name) is_plain_variable(name, variables), ls(variables, all.names = TRUE, sorted = FALSE))
  classes <- unlist(lapply(Filter(isS4, mget(names, variables)), function(object) methods::is(object)))
  if (length(classes)) mget(intersect(vapply(classes, methods::classMetaName, ""), names(globalenv())), globalenv())
}

# Each of `request$names` that was not packed is removed.
unpack_variables <- function(request) {
  # A model's class says nothing of its package, and `predict()` finds no method for it until that is loaded.
  for (name in setdiff(request$namespaces, loadedNamespaces())) {
    succeeds(loadNamespace(name))
  }
  variables <- with_unlimited_cells(suppressWarnings(unserialize(request$bytes)))
  if (isNamespaceLoaded("data.table")) {
    repair_tables(variables, utils::hashtab("address"))
  }
  rm(list = intersect(request$names, ls(globalenv(), all.names = TRUE, sorted = FALSE)), envir = globalenv())
  copy_bindings(ls(variables, all.names = TRUE, sorted = FALSE), variables, globalenv())
  for (name in setdiff(names(attr(variables, "classes")), names(globalenv()))) {
    definition <- attr(variables, "classes")[[name]]
    methods::assignClassDef(definition@className, definition, globalenv())
  }
  NULL
}

attach_package <- function(request) {
  suppressWarnings(suppressMessages(library(request$name, character.only = TRUE)))
  NULL
}

# Returns those of `request$names` whose values here are not the packed ones. Being absent counts as a value.
find_changed_variables <- function(request) {
  earlier <- with_unlimited_cells(suppressWarnings(unserialize(request$bytes)))
  hold <- function(name, place) {
    alone <- new.env(hash = FALSE, parent = emptyenv())
    copy_bindings(intersect(name, ls(place, all.names = TRUE, sorted = FALSE)), place, alone)
    alone
  }
  is_changed <- function(name) {
    pair <- lapply(c(earlier, globalenv()), hold, name = name)
    is_plain <- vapply(pair, function(place) length(place) == 1L && is_plain_variable(name, place), NA)
    # Compiling a function changes its bytes, and a copy of an environment is never identical to it. So both tests are needed.
    !(all(is_plain) && identical(mget(name, pair[[1L]]), mget(name, pair[[2L]]))) &&
      !do.call(identical, lapply(pair, function(place) suppressWarnings(serialize(place, NULL, xdr = FALSE))))
  }
  as_utf8(as.character(Filter(is_changed, request$names)))
}
