# The part of an image that R keeps outside of any variable: registered S3 methods, hooks and settings.

# These are kinds of `SETTINGS`.
IMAGE_SETTINGS <- c("locale", "umask", "compiler", "palette")

read_image_settings <- function() lapply(SETTINGS[IMAGE_SETTINGS], function(kind) kind$read())

# Only what has changed since R's start is kept, so that an image doesn't carry one machine's locale to another.
changed_settings <- function() {
  Map(function(before, now) now[changed_names(before, now)], settings_at_start, read_image_settings())
}

# Returns what was lost, in words.
restore_settings <- function(settings) {
  unlist(lapply(names(settings), function(kind) {
    for (name in names(settings[[kind]])) {
      succeeds(SETTINGS[[kind]]$write(name, settings[[kind]][[name]]))
    }
    if (!identical(SETTINGS[[kind]]$read()[names(settings[[kind]])], settings[[kind]]) && length(settings[[kind]])) {
      sprintf("the %s setting", kind)
    }
  }))
}

# Who made the function: "worker" for these helpers, "package", or "user".
owner_of <- function(f) {
  place <- if (typeof(f) == "closure") environment(f) else .BaseNamespaceEnv
  while (!identical(place, globalenv()) && !identical(place, emptyenv())) {
    if (identical(place, environment(owner_of))) {
      return("worker")
    }
    if (isNamespace(place)) {
      return("package")
    }
    place <- parent.env(place)
  }
  "user"
}

# `registerS3methods()` in R's `src/library/base/R/namespace.R` keeps a method in the table of the namespace that has
# its generic.
methods_table <- function(package) asNamespace(package)[[".__S3MethodsTable__."]]

# Returns the methods that loading the packages would not register again, by the package whose table has them.
registered_methods <- function() {
  packages <- loadedNamespaces()
  declared <- lapply(setdiff(packages, "base"), function(package) getNamespaceInfo(package, "S3methods"))
  declared <- unlist(lapply(c(declared, list(.S3_methods_table)), function(rows) {
    paste(rows[, 1L], rows[, 2L], sep = ".")
  }))
  methods <- sapply(packages, simplify = FALSE, function(package) {
    table <- methods_table(package)
    names <- as.character(names(table))
    is_declared <- structure(names %in% declared, names = names)
    # A declared method is a promise until it is first used, and forcing them all would load thousands of functions.
    names <- names[!is_declared | vapply(names, is_plain_variable, NA, table)]
    found <- sapply(names, function(name) tryCatch(table[[name]], error = function(e) NULL), simplify = FALSE)
    found[vapply(names, NA, FUN = function(name) {
      switch(
        owner_of(found[[name]]),
        user = TRUE,
        worker = FALSE,
        package = is.function(found[[name]]) &&
          !is_declared[[name]] &&
          !exists(name, topenv(environment(found[[name]])), inherits = FALSE)
      )
    })]
  })
  Filter(length, methods)
}

restore_methods <- function(methods) {
  for (package in intersect(names(methods), loadedNamespaces())) {
    table <- methods_table(package)
    for (name in names(methods[[package]])) {
      method <- methods[[package]][[name]]
      # A package's own method is better taken from the version that has just been loaded.
      if (owner_of(method) == "user" || !exists(name, table, inherits = FALSE)) assign(name, method, table)
    }
  }
}

is_users_function <- function(f) owner_of(f) == "user"

users_hooks <- function() {
  Filter(length, lapply(as.list(.userHooksEnv, all.names = TRUE), function(hooks) Filter(is_users_function, c(hooks))))
}

# A profile has set its hooks again, and the image has those too.
restore_hooks <- function(hooks) {
  for (name in union(names(hooks), names(users_hooks()))) {
    setHook(name, c(Filter(Negate(is_users_function), getHook(name)), hooks[[name]]), "replace")
  }
}

# What R holds in C, where it can't be read.
describe_callbacks <- function() {
  c(
    sprintf("the task callback %s", getTaskCallbackNames()),
    sprintf("the global calling handler for %s", unique(names(users_handlers())))
  )
}
