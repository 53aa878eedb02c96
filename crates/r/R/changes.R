# What a request did to the workspace, found by comparing surveys from before and after it.

MOST_CHANGES <- 1000L
# How many bytes a survey reads: of all the variables that the code names, of each other one, and of all those together.
# A variable that is larger is known by its address and by samples, which can miss a change of a few items in place.
READ_OF_NAMED <- 2^28
READ_OF_EACH <- 2^14
READ_OF_OTHERS <- 2^23

before <- NULL
# Looking up a symbol takes longer than the rest of a survey, and most requests leave the names as they were.
known <- list(names = character(), symbols = list())

symbols_of <- function(names) {
  if (!identical(names, known$names)) {
    symbols <- known$symbols[match(names, known$names)]
    is_new <- lengths(symbols) == 0L
    symbols[is_new] <- lapply(names[is_new], as.name)
    known <<- list(names = names, symbols = symbols)
  }
  known$symbols
}

note_before <- function() uncompiled(survey_before())

survey_before <- function() {
  names <- ls(globalenv(), sorted = FALSE)
  named <- names[names %in% strsplit(text, "[^[:alnum:]._]+")[[1L]]]
  budgets <- c(
    max(256, min(READ_OF_EACH, READ_OF_OTHERS %/% length(names))),
    max(READ_OF_EACH, READ_OF_NAMED %/% length(named))
  )
  survey <- function(names) {
    found <- .Call(C_survey_variables, symbols_of(names), budgets[1L + names %in% named])
    list(
      names = names,
      fingerprints = found[[1L]],
      classes = found[[2L]],
      lengths = found[[3L]],
      dimensions = found[[4L]]
    )
  }
  before <<- list(survey = survey, variables = survey(names), search = search(), diverted = describe_diversions())
}

describe_changes <- function() {
  if (is.null(before)) {
    return(NULL)
  }
  on.exit(before <<- NULL)
  old <- before$variables
  new <- before$survey(ls(globalenv(), sorted = FALSE))
  was_at <- if (identical(new$names, old$names)) seq_along(old$names) else match(new$names, old$names)
  changed <- c(
    new$names[is.na(was_at) | new$fingerprints != old$fingerprints[was_at]],
    old$names[!tabulate(was_at, length(old$names))]
  )
  listed <- first(changed[order(`Encoding<-`(changed, "bytes"), method = "radix")], MOST_CHANGES)
  kinds <- function(survey) {
    lapply(if (length(listed)) match(listed, survey$names), function(at) {
      if (!is.na(at)) describe_kind(survey$classes[at], c(survey$dimensions[[at]], survey$lengths[at]))
    })
  }
  packages <- function(these, those) as_utf8(sub("^package:", "", rev(setdiff(these, those))))
  diverted <- describe_diversions()
  list(
    names = as_utf8(listed),
    before = kinds(old),
    after = kinds(new),
    omitted = length(changed) - length(listed),
    attached = packages(search(), before$search),
    detached = packages(before$search, search()),
    diverted = Filter(function(target) !any(vapply(before$diverted, identical, NA, target)), diverted)
  )
}

# `class` is a type if the variable has no class, and a length in `shape` is -1 if it has none to tell.
describe_kind <- function(class, shape) {
  shape <- shape[shape >= 0]
  is_type <- class %in% c("logical", "integer", "double", "complex", "character", "raw", "list")
  if (is_type && length(shape) > 1L) {
    class <- if (length(shape) == 2L) "matrix" else "array"
  }
  class <- switch(
    class,
    double = "numeric",
    closure = ,
    builtin = ,
    special = "function",
    language = "call",
    symbol = "name",
    class
  )
  list(class = as_utf8(class), shape = as.double(shape))
}

# Where plots and printed text are going, if that isn't to the request.
describe_diversions <- function() {
  device <- if (isNamespaceLoaded("grDevices") && grDevices::dev.cur() > 1L && is.null(.Call(C_describe_device))) {
    .Device
  }
  sink <- if (count_sinks() > 0L && as.integer(stdout()) != 1L) {
    stdout()
  } else if (sink.number("message") != 2L) {
    getConnection(sink.number("message"))
  }
  list(
    plots = if (!is.null(device) && !grDevices::dev.interactive()) {
      as_utf8(c(Filter(nzchar, attr(device, "filepath")), device)[1L])
    },
    text = if (!is.null(sink)) as_utf8(summary(sink)$description)
  )
}
