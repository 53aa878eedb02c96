# Comparing a value that a script has made with the live one. The two are in different processes, so each is first reduced to its
# essence: plain lists and vectors, without addresses, caches or timings.

# These attributes are addresses, or caches that merely reading the object fills in.
INCIDENTAL_ATTRIBUTES <- c(".Environment", "srcref", "srcfile", "wholeSrcref", ".internal.selfref", "S7_class")
# Sums that several threads add up differ in their last digits.
RELATIVE_TOLERANCE <- 1e-12
# A small difference of large numbers, such as a residual, has lost more of its digits.
SMALL_NUMBER_TOLERANCE <- 1e-6

# What stands for an object whose content is behind a pointer, or mixed with the state of its fitting.
ESSENCE_OF_CLASS <- list(
  ArrowTabular = function(x) as.data.frame(x),
  ArrowDatum = function(x) as.vector(x),
  xgb.Booster = function(x) xgboost::xgb.save.raw(x),
  merMod = function(x) attributes(x)[setdiff(names(attributes(x)), c("pp", "resp"))],
  proc_time = function(x) NULL
)

# Returns the essence as `value`, whether the object has a pointer or can be changed in place, and the names that its functions
# and formulas may look up among the global variables. With `is_digest` a long vector gives only its hash, and no promise is forced.
reduce_value <- function(object, is_digest = FALSE) {
  has_pointer <- is_mutable <- FALSE
  referred <- character()
  met <- utils::hashtab("address")

  reduce <- function(x) {
    known <- if (is.object(x)) which(inherits(x, names(ESSENCE_OF_CLASS), which = TRUE) > 0L)
    if (length(known)) {
      return(list(class(x), reduce(ESSENCE_OF_CLASS[[known[1L]]](x))))
    }
    if (typeof(x) %in% c("externalptr", "weakref") || inherits(x, "connection")) {
      has_pointer <<- TRUE
      return("pointer")
    }
    if (typeof(x) == "environment") {
      return(reduce_environment(x))
    }
    referred <<- union(referred, global_names_in(x))
    held <- attributes(x)
    is_mutable <<- is_mutable || inherits(x, "data.table")
    incidental <- c(INCIDENTAL_ATTRIBUTES, if (is.data.frame(x)) c("index", "problems"))
    held <- held[sort(setdiff(as.character(names(held)), incidental), method = "radix")]
    content <- switch(
      typeof(x),
      closure = list(code = reduce_code(x), environment = reduce(environment(x))),
      list = ,
      pairlist = lapply(`attributes<-`(as.list(unclass(x)), list(names = held$names)), reduce),
      character = reduce_vector(without_folders(`attributes<-`(x, NULL))),
      logical = ,
      integer = ,
      double = ,
      complex = ,
      raw = reduce_vector(`attributes<-`(x, NULL)),
      S4 = ,
      object = ,
      `NULL` = NULL,
      reduce_code(x)
    )
    if (length(held)) structure(list(content, lapply(held, reduce)), class = "with_attributes") else content
  }

  reduce_vector <- function(x) if (is_digest && length(x) > 1000L) hash_of(x) else x

  reduce_environment <- function(x) {
    if (identical(x, emptyenv()) || identical(x, topenv(x, NULL))) {
      return(environmentName(x))
    }
    is_mutable <<- TRUE
    if (!is.null(met[[x]])) {
      return(met[[x]])
    }
    met[[x]] <- paste("environment", length(met))
    names <- sort(setdiff(ls(x, all.names = TRUE, sorted = FALSE), "..."), method = "radix")
    # ggplot2 notes these in a layer when the plot is printed.
    if (inherits(x, "ggproto")) {
      names <- names[!startsWith(names, "computed_")]
    }
    reduce_binding <- function(name) {
      if (if (is_digest) is_plain_variable(name, x) else !bindingIsActive(name, x)) {
        reduce(or_else(NULL, get(name, x, inherits = FALSE)))
      }
    }
    c(
      sapply(names, reduce_binding, simplify = FALSE),
      list(`(class)` = oldClass(x), `(parent)` = reduce(parent.env(x)))
    )
  }

  # A ggplot takes the session's theme only as it is drawn, so the same object can make another picture.
  if (!is_digest && inherits(object, "ggplot") && isNamespaceLoaded("ggplot2")) {
    object <- list(plot = object, theme = ggplot2::theme_get())
  }
  value <- tryCatch(suppressWarnings(reduce(object)), error = function(error) has_pointer <<- TRUE)
  list(value = value, has_pointer = has_pointer, is_mutable = is_mutable, referred = referred)
}

# A quosure, as in a ggplot's aesthetics, is a formula too.
global_names_in <- function(x) {
  home <- if (typeof(x) == "closure" || inherits(x, "formula")) environment(x)
  if (!is.environment(home) || !identical(topenv(home, NULL), globalenv())) {
    return(NULL)
  }
  if (is.function(x)) {
    setdiff(c(all.names(body(x)), unlist(lapply(formals(x), all.names))), names(formals(x)))
  } else {
    all.names(x)
  }
}

# A function or a plot reads these only when it is used, so it is not the same without them.
add_referred_variables <- function(request) {
  variables <- ls(globalenv(), all.names = TRUE, sorted = FALSE)
  found <- fresh <- request$name
  while (length(fresh)) {
    referred <- unlist(lapply(fresh, function(name) reduce_variable(name, is_digest = TRUE)$referred))
    fresh <- setdiff(intersect(referred, variables), c(found, ".Random.seed"))
    found <- c(found, fresh)
  }
  as_utf8(found)
}

# Braces keep their source only in an interactive R, so code is compared as R prints it.
reduce_code <- function(x) {
  without_folders(gsub(
    "<pointer: \\w+>",
    "<pointer>",
    deparse(x, 500L, control = c("keepNA", "keepInteger", "niceNames"))
  ))
}

# A script is checked in a stand-in for the project, and each R has temp files of other names.
without_folders <- function(strings) {
  at <- grep("Rtmp", strings, fixed = TRUE, useBytes = TRUE)
  if (length(at)) {
    paths <- strings[at]
    if (!is.null(stand_in)) {
      paths <- gsub(stand_in$folder, stand_in$project, paths, fixed = TRUE)
    }
    is_temp <- grepl("Rtmp", paths, fixed = TRUE)
    paths[is_temp] <- gsub("[0-9a-f]{8,}", "", gsub("[^ \"']*Rtmp\\w+", "<temp>", paths[is_temp]))
    strings[at] <- paths
  }
  strings
}

hash_of <- function(x) .Call(C_hash_bytes, serialize(x, NULL, xdr = FALSE, version = 2L))

# Returns NULL if two essences are the same, and otherwise says where they first differ. It quotes no value, as one may be a secret.
find_difference <- function(live, made, place) {
  say <- function(...) paste0("`", shorten(place, 200L), "` ", sprintf(...))
  if (identical(live, made)) {
    return(NULL)
  }
  has_attributes <- c(inherits(live, "with_attributes"), inherits(made, "with_attributes"))
  if (all(has_attributes)) {
    in_content <- find_difference(live[[1L]], made[[1L]], place)
    return(
      if (is.null(in_content)) find_difference(live[[2L]], made[[2L]], sprintf("attributes(%s)", place)) else in_content
    )
  }
  if (any(has_attributes) || typeof(live) != typeof(made)) {
    return(say("is of another type"))
  }
  if (length(live) != length(made)) {
    return(say("has length %.0f, and %.0f in the session", length(made), length(live)))
  }
  if (is.list(live)) {
    if (!identical(names(live), names(made))) {
      return(say("has other names"))
    }
    for (at in seq_along(live)) {
      name <- c(names(live)[at], "")[1L]
      part <- if (is.na(name) || !nzchar(name)) sprintf("%s[[%d]]", place, at) else paste0(place, "$", show_name(name))
      difference <- find_difference(live[[at]], made[[at]], part)
      if (!is.null(difference)) {
        return(difference)
      }
    }
    return(NULL)
  }
  at <- which(live != made | is.na(live) != is.na(made))
  gaps <- if (is.numeric(live)) abs(as.double(live[at]) - made[at])
  if (is.double(live)) {
    scale <- pmax(abs(live[at]), stats::median(abs(live), na.rm = TRUE))
    is_rounding <- is.finite(gaps) &
      gaps <= pmin(RELATIVE_TOLERANCE * scale, SMALL_NUMBER_TOLERANCE * abs(live[at]), 1e-4)
    at <- at[!is_rounding]
    gaps <- gaps[!is_rounding]
  }
  if (length(at)) {
    size <- if (any(is.finite(gaps))) sprintf(", by up to %.3g", max(gaps[is.finite(gaps)])) else ""
    say("differs in %.0f of %.0f values%s", length(at), length(live), size)
  }
}

# In a copy of the live R: writes the essence of each of `request$names` to the file at the same place in `request$paths`.
save_essences <- function(request) {
  for (at in seq_along(request$names)) {
    saveRDS(reduce_variable(request$names[at]), request$paths[at], compress = FALSE)
  }
  NULL
}

reduce_variable <- function(name, is_digest = FALSE) {
  if (exists(name, globalenv(), inherits = FALSE)) {
    reduce_value(get(name, globalenv()), is_digest)
  }
}

# In the fresh R. Each verdict is "" if the variable is the same, "?" if that can't be told, and otherwise the difference.
compare_variables <- function(request) {
  compare <- function(name, path) {
    live <- readRDS(path)
    made <- reduce_variable(name)
    if (is.null(made)) {
      return(sprintf("`%s` is missing", show_name(name)))
    }
    difference <- find_difference(live$value, made$value, show_name(name))
    if (live$has_pointer || made$has_pointer) {
      # A handle, such as a connection or a lazy table, has names and counters of its own. A plain list only holds one.
      value <- globalenv()[[name]]
      if (is.null(difference) || !is.list(value) || is.object(value) && !is.data.frame(value)) difference <- "?"
    }
    c(difference, "")[1L]
  }
  as_utf8(as.character(unlist(Map(compare, request$names, request$paths), use.names = FALSE)))
}

# The same for the files that the script has written, against the project's own.
compare_files <- function(request) {
  compare <- function(path) {
    live <- file.path(stand_in$project, path)
    made <- file.path(stand_in$folder, path)
    if (!file.exists(made) || isTRUE(nzchar(Sys.readlink(made)))) {
      return(sprintf("`%s` is missing", path))
    }
    if (or_else(FALSE, have_same_content(live, made))) "" else sprintf("`%s` has other content", path)
  }
  as_utf8(vapply(request$paths, compare, "", USE.NAMES = FALSE))
}

have_same_content <- function(live, made) {
  if (identical(unname(tools::md5sum(live)), unname(tools::md5sum(made)))) {
    return(TRUE)
  }
  read <- switch(
    tolower(tools::file_ext(live)),
    rds = function(path) reduce_value(readRDS(path))$value,
    rda = ,
    rdata = function(path) {
      loaded <- new.env(parent = emptyenv())
      load(path, loaded)
      reduce_value(loaded)$value
    },
    pdf = function(path) {
      lines <- readLines(path, warn = FALSE, skipNul = TRUE)
      hash_of(lines[!grepl("/(Creation|Mod)Date", lines, useBytes = TRUE)])
    }
  )
  !is.null(read) && is.null(find_difference(read(live), read(made), ""))
}
