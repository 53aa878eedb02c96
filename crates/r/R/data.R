# Moving data. The first three functions return what the worker then evaluates at top level, so none of arf's frames is in a
# traceback, and no text is ever parsed.

get_object <- function(request) as.name(request$name)

set_object <- function(request) {
  assign(request$name, given_value(request), envir = globalenv())
  NULL
}

call_function <- function(request) {
  arguments <- as.list(given_value(request))
  arguments[request$refs] <- lapply(arguments[request$refs], as.name)
  parts <- regmatches(request$name, regexec("^([[:alnum:].]+)::([^:].*)$", request$name))[[1L]]
  callee <- if (length(parts)) call("::", as.name(parts[2L]), as.name(parts[3L])) else as.name(request$name)
  as.call(c(list(callee), arguments))
}

# A server passes a large value on as the bytes that it was given.
given_value <- function(request) {
  bytes <- request$serialized
  if (if (is.null(bytes)) request$has_integer64 else length(grepRaw("integer64", bytes, fixed = TRUE))) {
    load_bit64()
  }
  if (is.null(bytes)) {
    request$value
  } else if (l10n_info()$`UTF-8`) {
    unserialize(bytes)
  } else {
    untranslated(unserialize(bytes))
  }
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
  if (!.Call(C_measure, value, expected$limits)) {
    return(refuse(sizes = expected$limits))
  }
  if (identical(expected$form, "plain")) {
    return(as_plain(value))
  }
  if (identical(expected$form, "arrow") && is.data.frame(value)) {
    value <- pack_table(value)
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

# Arrow holds a column's strings in one block. Making that block here spares Node from reading and writing each of them.
pack_table <- function(table) {
  rows <- attr(table, "row.names")
  has_row_names <- length(rows) && !identical(rows, seq_along(rows)) && !"_row" %in% names(table)
  columns <- c(if (has_row_names) list(`_row` = as.character(rows)), as.list(unclass(table)))
  pack <- function(column) {
    if (inherits(column, "POSIXt")) {
      return(structure(as.POSIXct(column), tzone = arrow_zone(attr(column, "tzone")[1L])))
    }
    if (is.factor(column) && anyNA(levels(column))) {
      return(factor(column, levels(column), exclude = NA))
    }
    if (!is.character(column) || length(dim(column)) > 1L) {
      return(column)
    }
    packed <- .Call(C_pack_strings, column)
    if (is.null(packed)) {
      packed <- .Call(C_pack_strings, as_utf8(column))
    }
    if (is.null(packed)) column else structure(packed, class = "arf_utf8")
  }
  structure(lapply(columns, pack), class = "data.frame", row.names = .set_row_names(.row_names_info(table, 2L)))
}

# Listing the zones reads hundreds of folder entries, so it is done once.
zone_names <- NULL

# Arrow takes a name from the tz database, or an offset such as +05:30. R also takes POSIX's rules, in which UTC+2 is two hours
# behind UTC. A zone that Arrow has no spelling for becomes UTC, which leaves the instants as they are.
arrow_zone <- function(zone) {
  if (!is.character(zone) || zone %in% c("", "UTC", NA)) {
    return("UTC")
  }
  if (is.null(zone_names)) {
    zone_names <<- suppressWarnings(OlsonNames())
  }
  name <- sub("^:?(posix/)?", "", zone)
  # The arrow package leaves Arrow's own offsets in this attribute.
  if (name %in% zone_names || grepl("^[+-]([01][0-9]|2[0-3]):[0-5][0-9]$", name)) {
    return(name)
  }

  winter_and_summer <- .POSIXct(c(1735689600, 1751328000), zone)
  minutes <- unique(suppressWarnings(as.POSIXlt(winter_and_summer))$gmtoff) / 60
  if (length(minutes) != 1L || !minutes %in% -1439:1439 || minutes == 0) {
    return("UTC")
  }
  # A name is preferred, since the arrow package would show a time with an offset as UTC.
  name <- sprintf("Etc/GMT%+g", -minutes / 60)
  if (name %in% zone_names) {
    name
  } else {
    sprintf("%s%02d:%02d", if (minutes < 0) "-" else "+", abs(minutes) %/% 60, abs(minutes) %% 60)
  }
}
