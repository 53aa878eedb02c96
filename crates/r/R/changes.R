# What a request did to the workspace, found by comparing surveys from before and after it.

MOST_CHANGES <- 1000L
# How many bytes a survey reads: of each variable, and of all of them together. A variable that is larger is known by its address
# and by samples, which can miss a change of a few items in place.
READ_OF_EACH <- 2^14
READ_OF_ALL <- 2^23
# So the variables that the code names are also read closely, with this many bytes among them.
READ_OF_NAMED <- 2^28

before <- NULL
# The survey from after the last request. Unless R has run other code since, it also serves as the one from before the next.
last_survey <- NULL

note_before <- function() uncompiled(survey_before())

survey_before <- function() {
  survey <- last_survey
  last_survey <<- NULL
  if (.Call(C_take_is_survey_out_of_date) || is.null(survey) || survey$budget != budget_for(survey$names)) {
    survey <- take_survey(survey)
    survey$kinds <- .Call(C_describe_variables, survey$symbols)
  }
  named <- which(.Call(C_are_named_in, survey$names, text))
  budget <- max(READ_OF_EACH, READ_OF_NAMED %/% length(named))
  before <<- list(
    survey = survey,
    named = list(
      at = named,
      budget = budget,
      fingerprints = .Call(C_fingerprint_variables, survey$symbols[named], budget)
    ),
    search = search(),
    diverted = describe_diversions()
  )
}

# Only fingerprints of the same budget can be compared. A power of two seldom changes as variables are added.
budget_for <- function(names) max(256, min(READ_OF_EACH, 2^floor(log2(READ_OF_ALL / length(names)))))

take_survey <- function(earlier, budget = budget_for(names)) {
  names <- .Internal(ls(.GlobalEnv, FALSE, FALSE))
  # Looking up a symbol takes longer than the rest of a survey, and most requests leave the names as they were.
  if (identical(names, earlier$names)) {
    earlier_at <- seq_along(names)
    symbols <- earlier$symbols
  } else {
    earlier_at <- match(names, earlier$names)
    symbols <- as.list(earlier$symbols)[earlier_at]
    symbols[is.na(earlier_at)] <- lapply(names[is.na(earlier_at)], as.name)
  }
  list(
    names = names,
    symbols = symbols,
    earlier_at = earlier_at,
    budget = budget,
    fingerprints = .Call(C_fingerprint_variables, symbols, budget)
  )
}

# Leaves out whatever did not change, since most requests change little and all of them wait for this.
describe_changes <- function() {
  start <- before
  if (is.null(start)) {
    return(NULL)
  }
  before <<- NULL
  old <- start$survey
  new <- take_survey(old, old$budget)
  is_changed <- find_changed(old, new, start$named)
  # A promise keeps its fingerprint when it is forced, but from then on has its value's class.
  is_alike <- !any(is_changed) && length(new$names) == length(old$names)
  new$kinds <- if (is_alike && identical(new$names, old$names) && !any(old$kinds[[1L]] == "promise")) {
    old$kinds
  } else {
    update_kinds(old, new, is_changed)
  }
  last_survey <<- new
  attached <- search()
  diverted <- describe_diversions()
  c(
    if (!is_alike) list_changed(old, new, is_changed),
    if (!identical(attached, start$search)) {
      list(attached = packages_only_in(attached, start$search), detached = packages_only_in(start$search, attached))
    },
    if (!identical(diverted, start$diverted)) {
      list(diverted = Filter(function(target) !any(vapply(start$diverted, identical, NA, target)), diverted))
    }
  )
}

# Returns whether each variable of the new survey was made or changed.
find_changed <- function(old, new, named) {
  earlier <- old$fingerprints[new$earlier_at]
  is_changed <- is.na(earlier) | new$fingerprints != earlier
  if (length(named$at)) {
    # Samples that differ prove a change. Otherwise the close reading decides, and an equal copy at a new address is no change.
    at <- match(named$at, new$earlier_at)
    is_unsure <- !is.na(at) & Re(new$fingerprints[at]) == Re(earlier[at])
    at <- at[is_unsure]
    is_changed[at] <- .Call(C_fingerprint_variables, new$symbols[at], named$budget) != named$fingerprints[is_unsure]
  }
  is_changed
}

update_kinds <- function(old, new, is_changed) {
  kinds <- lapply(old$kinds, `[`, new$earlier_at)
  at <- which(is_changed | kinds[[1L]] == "promise")
  found <- .Call(C_describe_variables, new$symbols[at])
  for (part in seq_along(kinds)) {
    kinds[[part]][at] <- found[[part]]
  }
  kinds
}

list_changed <- function(old, new, is_changed) {
  changed <- c(new$names[is_changed], old$names[!tabulate(new$earlier_at, length(old$names))])
  if (length(changed) > 1L) {
    changed <- changed[order(`Encoding<-`(changed, "bytes"), method = "radix")]
  }
  listed <- first(changed, MOST_CHANGES)
  kinds_in <- function(survey) {
    kinds <- survey$kinds
    lapply(match(listed, survey$names), function(at) {
      if (!is.na(at)) describe_kind(kinds[[1L]][at], c(kinds[[3L]][[at]], kinds[[2L]][at]))
    })
  }
  list(
    names = as_utf8(listed),
    before = kinds_in(old),
    after = kinds_in(new),
    omitted = length(changed) - length(listed)
  )
}

packages_only_in <- function(these, those) as_utf8(sub("^package:", "", rev(setdiff(these, those))))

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
  device <- if (.Device != "null device" && is.null(.Call(C_describe_device))) .Device
  # The second count is `sink.number("message")`.
  sink <- if (count_sinks() > 0L && as.integer(stdout()) != 1L) {
    stdout()
  } else if (.Internal(sink.number(FALSE)) != 2L) {
    getConnection(sink.number("message"))
  }
  list(
    plots = if (!is.null(device) && !grDevices::dev.interactive()) {
      as_utf8(c(Filter(nzchar, attr(device, "filepath")), device)[1L])
    },
    text = if (!is.null(sink)) as_utf8(summary(sink)$description)
  )
}
