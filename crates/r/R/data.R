# Moving data. The first three functions return what the worker then evaluates at top level, so none of arf's frames is in a
# traceback, and the only text that is ever parsed is a formula's.

get_object <- function(request) as.name(request$name)

set_object <- function(request) {
  assign(request$name, given_value(request), envir = globalenv())
  NULL
}

call_function <- function(request) {
  arguments <- as.list(given_value(request))
  arguments[request$refs] <- lapply(arguments[request$refs], as.name)
  arguments[request$formulas] <- lapply(arguments[request$formulas], parse_formula)
  parts <- regmatches(request$name, regexec("^([[:alnum:].]+)::([^:].*)$", request$name))[[1L]]
  callee <- if (length(parts)) call("::", as.name(parts[2L]), as.name(parts[3L])) else as.name(request$name)
  as.call(c(list(callee), arguments))
}

# Returns the call to `~`, which top level then evaluates. So the formula has the global environment, and a model's call shows it
# as it was written.
parse_formula <- function(text) {
  refuse <- function(reason) {
    stop(sprintf("%s is not one formula%s", shorten(deparse1(text), 200L), reason), call. = FALSE)
  }
  if (!is.character(text) || length(text) != 1L) {
    refuse(", as a string")
  }
  parsed <- tryCatch(str2expression(text), error = function(error) refuse(paste(":", conditionMessage(error))))
  is_formula <- length(parsed) == 1L && is.call(parsed[[1L]]) && identical(parsed[[1L]][[1L]], as.name("~"))
  if (is_formula && length(parsed[[1L]]) %in% 2:3) parsed[[1L]] else refuse(", such as y ~ x")
}

# A server passes a large value on as the bytes that it was given.
given_value <- function(request) {
  bytes <- request$serialized
  value <- if (is.null(bytes)) {
    request$value
  } else if (l10n_info()$`UTF-8`) {
    unserialize(bytes)
  } else {
    untranslated(unserialize(bytes))
  }
  if (.Call(C_holds_class, value, "integer64")) {
    load_bit64()
  }
  has_tables <- .Call(C_holds_class, value, "data.table") && requireNamespace("data.table", quietly = TRUE)
  repaired <- if (has_tables) repair_tables(value, utils::hashtab("address"), drop_stale_orders)
  if (is.null(repaired)) value else repaired
}

# The caller may have edited the columns, and data.table would search by a key or an index without checking it.
drop_stale_orders <- function(table) {
  data.table::setattr(table, "index", NULL)
  columns <- lapply(attr(table, "sorted"), function(name) .subset2(table, name))
  if (length(columns) && or_else(TRUE, is.unsorted(do.call(order, c(columns, method = "radix", na.last = FALSE))))) {
    data.table::setattr(table, "sorted", NULL)
  }
  table
}

# Until bit64's methods are registered, R prints and computes with an integer64's bits as if they were a double's.
load_bit64 <- function() {
  if (!requireNamespace("bit64", quietly = TRUE)) {
    warning(
      "the bit64 package is not installed, so R can store these bigints but will misread them if it prints or computes with them",
      call. = FALSE
    )
  }
}

# The worker sets `outgoing` to the request's value. If that is the user's data, `expected` has its limits and its form.
outgoing <- NULL
expected <- NULL

expect_data <- function(request) {
  expected <<- if (!is.null(request$limits)) list(limits = request$limits, form = request$form)
}

# Returns the value to send. If the value can't be sent, it tells the owner why and returns NULL.
take_outgoing <- function() {
  value <- outgoing
  outgoing <<- NULL
  if (is.null(expected)) value else uncompiled(as_expected(value))
}

as_expected <- function(value) {
  refuse <- function(...) {
    seen$refusal <- list(...)
    notify("news")
  }
  if (identical(expected$form, "arrow") && is.data.frame(value)) {
    # The last limit is on the number of vectors, and a list column's cells become one vector.
    limits <- replace(expected$limits, 4L, Inf)
    if (!.Call(C_measure, value, limits)) {
      return(refuse(sizes = replace(limits, 4L, 0)))
    }
    value <- pack_for_arrow(value)
  }
  if (!.Call(C_measure, value, expected$limits)) {
    return(refuse(sizes = expected$limits))
  }
  if (identical(expected$form, "plain")) {
    return(as_plain(value))
  }
  steps <- .Call(C_find_unmapped, value, FALSE)
  if (is.null(steps)) value else refuse(unmapped = describe_unmapped(value, steps))
}

# `steps` is the path to a part of `value` that has no mapping. Returns a description of that part, and the path as R code.
describe_unmapped <- function(value, steps) {
  held <- list(value)
  place <- ""
  for (step in steps) {
    parts <- if (step > 0L) unclass(held[[1L]]) else attributes(held[[1L]])
    name <- as_utf8(c(if (step > 0L) attr(parts, "names")[step] else names(parts)[-step], "")[1L])
    is_named <- !is.na(name) && nzchar(name) && match(name, names(parts), 0L) == abs(step)
    place <- if (step < 0L) {
      sprintf('attr(%s, "%s")', place, name)
    } else if (is_named) {
      paste0(place, "$", show_name(name))
    } else {
      sprintf("%s[[%d]]", place, step)
    }
    held <- parts[abs(step)]
  }
  what <- switch(
    if (isS4(held[[1L]])) "S4" else typeof(held[[1L]]),
    character = "a string that is not valid UTF-8, or is of raw or Windows-1252 bytes",
    closure = ,
    builtin = ,
    special = "a function",
    language = "a call or formula",
    complex = "a complex vector",
    S4 = "an S4 object",
    environment = "an environment",
    externalptr = ,
    weakref = "a pointer",
    expression = "an expression",
    paste("a", typeof(held[[1L]]))
  )
  c(what, shorten(place, 200L))
}
