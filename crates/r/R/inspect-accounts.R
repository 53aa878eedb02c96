# Asking an object to describe itself. A model's or a handle's parts say little, but its package knows what matters.
# Nothing else is printed, since printing can draw a plot, start an app or run a query.

ACCOUNT_SECONDS <- 3
# More lines than any reply has room for.
PRINTED_LINES <- 10000L

# Returns the lines that `code` gives, or one that says why there are none.
ask_object <- function(code) {
  failed <- function(error) shorten(paste("It could not be described:", squeeze(conditionMessage(error))), 300L)
  tryCatch(error = failed, suppressMessages(suppressWarnings(within_seconds(ACCOUNT_SECONDS, code))))
}

# A transient limit leaves the user's own in force for later code.
within_seconds <- function(seconds, code) {
  setTimeLimit(elapsed = seconds, transient = TRUE)
  on.exit(setTimeLimit(transient = TRUE))
  code
}

# A call from here would not find the methods that the user has defined.
call_as_user <- function(generic, x) eval(quote(generic(x)), list(generic = generic, x = x), place)

# Returns the lines that the object prints, with its messages, since cli prints by those.
printed <- function(x) {
  output <- rawConnection(raw(), "r+")
  former <- options(max.print = 200L, width = LINE_CHARACTERS)
  sink(output)
  on.exit({
    sink()
    close(output)
    options(former)
  })
  withCallingHandlers(call_as_user(print, x), message = function(message) cat(conditionMessage(message), file = output))
  seek(output, 0L)
  lines <- gsub("\033\\[[0-9;]*m", "", as_utf8(readLines(output, PRINTED_LINES, warn = FALSE)))
  shorten(compact(lines), 300L)
}

# Whether one of the object's classes has a method of its own for one of these S3 generics.
has_method <- function(x, generics) {
  names <- c(outer(generics, setdiff(.class2(x), "list"), paste, sep = "."))
  homes <- list(place, .BaseNamespaceEnv$.__S3MethodsTable__., asNamespace("stats")$.__S3MethodsTable__.)
  any(vapply(homes, function(home) any(vapply(names, exists, NA, envir = home)), NA))
}

prints_itself <- function(x) {
  if (isS4(x)) {
    shower <- methods::selectMethod("show", class(x), optional = TRUE)
    # The default for a Reference class would run its active fields.
    if (!is.null(shower) && !shower@defined %in% c("ANY", "envRefClass")) {
      return(TRUE)
    }
  }
  has_method(x, "print")
}

# Fitted models

is_model <- function(x) is.object(x) && has_method(x, c("predict", "logLik", "nobs", "vcov"))

inspect_model <- function(x) {
  # A generic's default is left alone, since that guesses, and `formula()`'s evaluates the model's call again.
  by <- function(generic) if (has_method(x, generic)) or_else(NULL, call_as_user(asNamespace("stats")[[generic]], x))
  figures <- function() {
    likelihood <- by("logLik")
    is_linear <- identical(class(x), "lm")
    found <- c(
      observations = by("nobs"),
      if (is_linear) or_else(NULL, unlist(summary(x)[c("r.squared", "adj.r.squared", "sigma")])),
      if (inherits(likelihood, "logLik")) c(logLik = likelihood, AIC = stats::AIC(likelihood))
    )
    found <- found[!is.na(found)]
    if (length(found)) toString(paste(names(found), show_items(unname(found), 20L)))
  }
  model_formula <- function() sprintf("Formula: %s", vapply(c(by("formula")), one_line, ""))
  family <- function() {
    if (inherits(found <- by("family"), "family")) sprintf("Family: %s, %s link", found$family, found$link)
  }
  facts <- ask_object(c(model_formula(), family(), figures()))
  if (!prints_itself(x)) {
    return(c(facts, outline(x, depth = 0L)))
  }
  c(
    facts,
    within_budget(ask_object(printed(with_short_call(x))), 1300L),
    list_names(if (isS4(x)) "Slots" else "Parts", if (isS4(x)) methods::slotNames(x) else attr(x, "names"))
  )
}

# `do.call()` puts the data themselves in a model's call, and writing those out can take minutes.
with_short_call <- function(x) {
  short <- function(call) {
    is_long <- function(part) is.function(part) || is.list(part) || is.atomic(part) && length(part) > 10L
    as.call(lapply(call, function(part) if (is_long(part)) as.name(sprintf("<%s>", show_kind(part))) else part))
  }
  if (is.call(attr(x, "call", exact = TRUE))) {
    attr(x, "call") <- short(attr(x, "call"))
  } else if (is.list(x) && is.call(.subset2(x, "call"))) {
    x <- `oldClass<-`(`[[<-`(unclass(x), "call", short(.subset2(x, "call"))), oldClass(x))
  }
  x
}

list_names <- function(label, names) {
  if (length(names)) shorten(sprintf("%s: %s", label, toString(first(names, 100L))), 400L)
}

# Handles, whose contents are outside R

# Returns the external pointers that the object is a thin wrapper of. Rcpp keeps one in an environment, in an S4 slot.
pointers_in <- function(x, depth = if (isS4(x)) 2L else 1L) {
  if (typeof(x) == "externalptr") {
    return(list(x))
  }
  parts <- if (depth == 0L || is.data.frame(x)) {
    NULL
  } else if (is.environment(x)) {
    frame <- as.environment(x)
    mget(Filter(function(name) is_plain_variable(name, frame), first(ls(frame, all.names = TRUE), 1000L)), frame)
  } else if (isS4(x)) {
    attributes(x)
  } else if (is.list(x)) {
    first(unclass(x), INSPECTED_ITEMS)
  }
  unlist(lapply(Filter(Negate(is.name), parts), pointers_in, depth - 1L), recursive = FALSE)
}

is_handle <- function(x) is.object(x) && length(pointers_in(x)) > 0L && prints_itself(x)

# Not every package checks a pointer before it follows it, so an empty one could crash R.
is_stale <- function(x) {
  is_empty <- function(pointer) grepl("^<pointer: (\\(nil\\)|(0x)?0+)>$", as.character(list(pointer)))
  all(vapply(pointers_in(x), is_empty, NA))
}

inspect_handle <- function(x) {
  if (is_stale(x)) {
    note <- "Its external pointer is empty, as after saving and loading, so it may have to be made again."
    return(c(note, if (!is.environment(x)) outline(x, depth = 0L)))
  }
  if (inherits(x, c("ArrowTabular", "Dataset")) && inherits(x, "ArrowObject")) {
    return(ask_object(inspect_arrow(x)))
  }
  ask_object(printed(x))
}

# R6 objects

is_r6 <- function(x) is.environment(x) && inherits(x, "R6")

# An active field is only named, since reading it runs code.
inspect_r6 <- function(x) {
  names <- ls(x)
  is_active <- vapply(names, bindingIsActive, NA, x)
  members <- mget(Filter(function(name) is_plain_variable(name, x), names), x)
  is_method <- vapply(members, is.function, NA)
  methods <- members[is_method & !names(members) %in% c("initialize", "clone")]
  arguments <- vapply(methods, function(method) toString(names(formals(method))), "")
  c(
    list_names("Inherits from", setdiff(class(x)[-1L], "R6")),
    within_budget(outline(members[!is_method], depth = 0L), 800L),
    list_names("Active fields", names[is_active]),
    if (length(methods)) shorten(paste("Methods:", toString(sprintf("%s(%s)", names(methods), arguments))), 600L)
  )
}
