# A short account of one variable, in a time and a length that hardly depend on its size.

INSPECTED_COLUMNS <- 40L
INSPECTED_ITEMS <- 30L
INSPECTED_ROWS <- 3L
# Counting the strings of a longer column would take seconds, so their shares come from a sample of this size.
COUNTED_STRINGS <- 1e5
LINE_CHARACTERS <- 125L
OUTLINE_CHARACTERS <- 1900L

inspect_object <- function(request) {
  if (!exists(request$name, place)) {
    stop(sprintf("object '%s' not found", request$name), call. = FALSE)
  }
  waiting <- describe_unevaluated(request$name)
  if (!is.null(waiting)) {
    return(list(class = "promise", shape = double(), text = waiting))
  }
  x <- get(request$name, place)
  lines <- if (is.data.frame(x) && is_pending_table(x)) {
    inspect_pending_table(x)
  } else if (is.data.frame(x)) {
    inspect_table(x)
  } else if (is.function(x)) {
    within_budget(inspect_function(x))
  } else if (is_column(x)) {
    inspect_vector(x)
  } else {
    within_budget(inspect_other(x))
  }
  heading <- sprintf("%s: %s", shorten(request$name, 60L), show_kind(x))
  list(
    class = as_utf8(class(x)),
    shape = as.double(shape_of(x)),
    text = as_utf8(paste(c(heading, lines), collapse = "\n"))
  )
}

inspect_other <- function(x) {
  if (is_lazy_table(x)) {
    ask_object(inspect_lazy_table(x))
  } else if (is_database(x)) {
    ask_object(inspect_database(x))
  } else if (is_model(x)) {
    inspect_model(x)
  } else if (is_handle(x)) {
    inspect_handle(x)
  } else if (is_r6(x)) {
    inspect_r6(x)
  } else if (inherits(x, "R6ClassGenerator") && prints_itself(x)) {
    ask_object(printed(x))
  } else {
    c(describe_geometry(x), outline(x, depth = 0L))
  }
}

# Evaluating a debugged function's argument ahead of its time would run code that no one has approved, and could change its value.
describe_unevaluated <- function(name) {
  frame <- place
  while (!nzchar(environmentName(frame)) && !exists(name, frame, inherits = FALSE)) {
    frame <- parent.env(frame)
  }
  if (nzchar(environmentName(frame)) || bindingIsActive(name, frame) || is_plain_variable(name, frame)) {
    return(NULL)
  }
  expression <- one_line(do.call(substitute, list(as.name(name), frame)))
  as_utf8(sprintf(
    "%s: an argument that has not been evaluated yet, with the expression %s",
    shorten(name, 60L),
    expression
  ))
}

is_column <- function(x) !is.null(x) && (is.atomic(x) || inherits(x, "POSIXlt"))

show_kind <- function(x) {
  class <- if (inherits(x, "tbl_df") && class(x)[1L] %in% c("tbl_df", "spec_tbl_df")) "tibble" else class(x)[1L]
  shape <- if (!is.null(x)) shape_of(x)
  paste(c(class, if (length(shape)) paste(whole(shape), collapse = " x ")), collapse = " ")
}

whole <- function(counts) sprintf("%.0f", counts)

show_name <- function(name) {
  encodeString(shorten(name, 40L), quote = if (isTRUE(name == make.names(as_utf8(name)))) "" else "`")
}

first <- function(x, count) x[seq_len(min(length(x), count))]

inspect_table <- function(table) {
  all_names <- vapply(
    c(attr(table, "names"), character(length(unclass(table))))[seq_along(unclass(table))],
    show_name,
    "",
    USE.NAMES = FALSE
  )
  shown <- first(seq_along(all_names), INSPECTED_COLUMNS)
  columns <- lapply(shown, function(at) .subset2(table, at))
  summaries <- vapply(columns, function(column) sprintf("<%s> %s", class(column)[1L], summarise_column(column)), "")
  rows <- seq_len(min(.row_names_info(table, 2L), INSPECTED_ROWS))
  cells <- lapply(first(columns, 12L), show_cells, rows)
  if (.row_names_info(table) > 0L && is.character(attr(table, "row.names"))) {
    cells <- c(list(shorten(attr(table, "row.names")[rows], 15L)), cells)
  }
  c(
    if (inherits(table, "sf")) describe_geometry(.subset2(table, c(attr(table, "sf_column"), "")[1L])),
    shorten(trimws(paste(all_names[shown], summaries)), LINE_CHARACTERS),
    if (length(all_names) > length(shown)) {
      shorten(sprintf("%d more columns: %s", length(all_names) - length(shown), toString(all_names[-shown])), 600L)
    },
    if (length(rows) && length(cells)) {
      c("First rows:", shorten(do.call(paste, c(cells, if (length(all_names) > 12L) "...", sep = ", ")), 190L))
    }
  )
}

# sf keeps these facts as attributes of a column of geometries. Returns NULL for anything else.
describe_geometry <- function(x) {
  if (!inherits(x, "sfc")) {
    return(NULL)
  }
  ask_object({
    crs <- unclass(attr(x, "crs"))
    # Well-known text starts with the kind and the name of the system, and ends with its code if it has one.
    name <- regmatches(crs$wkt, regexec('^(\\w+)\\["([^"]*)"', crs$wkt))[[1L]]
    code <- regmatches(crs$wkt, regexec('ID\\["(\\w+)","?(\\w+)"?\\]\\]$', crs$wkt))[[1L]]
    box <- show_items(as.vector(attr(x, "bbox")), 20L)
    c(
      sprintf(
        "Geometry: %s; x %s to %s, y %s to %s",
        sub("^sfc_", "", class(x)[1L]),
        box[1L],
        box[3L],
        box[2L],
        box[4L]
      ),
      shorten(
        paste0(
          "CRS: ",
          if (!length(name)) {
            "none"
          } else if (name[3L] == "unknown") {
            crs$input
          } else {
            name[3L]
          },
          if (length(code)) sprintf(" (%s:%s)", code[2L], code[3L]),
          if (length(name)) switch(name[2L], GEOGCRS = ", in longitude and latitude", PROJCRS = ", projected")
        ),
        200L
      )
    )
  })
}

show_cells <- function(column, rows) {
  if (is_column(column) && length(dim(column)) < 2L) {
    return(tryCatch(show_items(column[rows], 19L), error = function(e) "?"))
  }
  if (inherits(column, "sfc")) {
    sprintf("<%s>", vapply(.subset(column, rows), function(shape) class(shape)[2L], ""))
  } else if (is.list(column) && is.null(dim(column))) {
    sprintf("<%s>", vapply(unclass(column[rows]), show_kind, ""))
  } else {
    "<...>"
  }
}

summarise_column <- function(x) {
  if (!is_column(x) || is.raw(x) || !length(x)) {
    return("")
  }
  if (inherits(x, "integer64")) {
    suppressWarnings(load_bit64())
  }
  if (inherits(x, "integer64") && !isNamespaceLoaded("bit64")) {
    return("needs the bit64 package")
  }
  tryCatch(error = function(e) "", {
    # For these classes the order of the stored numbers is that of the values.
    scan <- if (!is.object(x) || inherits(x, c("Date", "POSIXct", "difftime"))) .Call(C_scan_numbers, x)
    missing <- if (!is.null(scan)) {
      scan[1L]
    } else if (is.factor(x)) {
      length(x) - sum(tabulate(x, nlevels(x)))
    } else if (anyNA(x)) {
      sum(is.na(x))
    } else {
      0
    }
    values <- if (missing == length(x) || is.complex(x)) {
      NULL
    } else if (is.character(x) || is.factor(x) || is.logical(x)) {
      show_commonest(x)
    } else {
      show_range(x, scan[-1L])
    }
    paste(c(if (missing > 0) paste(whole(missing), "NA"), values), collapse = "; ")
  })
}

# `places` are those of the least and the greatest item, if they are known.
show_range <- function(x, places) {
  ends <- if (is.null(places)) list(min(x, na.rm = TRUE), max(x, na.rm = TRUE)) else list(x[places[1L]], x[places[2L]])
  paste(vapply(ends, show_items, "", 30L), collapse = " to ")
}

show_commonest <- function(x) {
  if (is.logical(x)) {
    return(paste(whole(sum(x, na.rm = TRUE)), "TRUE"))
  }
  is_sampled <- !is.factor(x) && length(x) > COUNTED_STRINGS
  # Steps of the golden ratio can't fall in with a period of the data, and leave the random seed alone.
  if (is_sampled) {
    steps <- seq_len(COUNTED_STRINGS) * ((sqrt(5) - 1) / 2)
    x <- x[floor(length(x) * (steps - floor(steps))) + 1]
  }
  values <- if (is.factor(x)) levels(x) else setdiff(unique.default(unclass(x)), NA)
  counts <- tabulate(if (is.factor(x)) x else match(x, values), length(values))
  top <- first(order(-counts, method = "radix"), if (max(counts, 0L) > 1L) 6L else 2L)
  amounts <- if (is_sampled) sprintf("%.3g%%", 100 * counts[top] / length(x)) else whole(counts[top])
  listed <- toString(c(paste(show_items(values[top], 19L), amounts), if (length(values) > length(top)) "..."))
  sprintf(
    "%d %s: %s",
    length(values),
    if (is.factor(x)) {
      "levels"
    } else if (is_sampled) {
      "distinct in a sample"
    } else {
      "distinct"
    },
    listed
  )
}

inspect_vector <- function(x) {
  start <- first(x, 10L)
  items <- if (length(start)) {
    paste0(
      if (!is.null(names(start))) paste(shorten(names(start), 20L), "= "),
      show_items(start, if (length(x) == 1L) 1000L else 60L)
    )
  }
  labels <- Filter(
    length,
    lapply(dimnames(x), function(names) {
      if (length(names)) toString(c(shorten(first(names, 10L), 20L), if (length(names) > 10L) "..."))
    })
  )
  c(
    if (length(x) > 10L) summarise_column(x),
    if (length(start)) toString(c(items, if (length(x) > 10L) "...")),
    sprintf("Names along a dimension: %s", first(unlist(labels), 3L))
  )
}

inspect_function <- function(f) {
  home <- if (is.primitive(f)) "base" else environmentName(topenv(environment(f)))
  source <- if (!is.null(attr(f, "srcref"))) {
    as.character(attr(f, "srcref"))
  } else {
    deparse(f, width.cutoff = 100L, nlines = 200L)
  }
  c(if (home != "R_GlobalEnv") paste("From the package", home), shorten(trimws(source, "right"), 300L))
}

# A line for each part of a list, an environment or an S4 object, and for the parts of the lists in it.
outline <- function(x, depth) {
  if (is.language(x) || !is.list(x) && !is.environment(x) && !isS4(x) && !inherits(x, "S7_object")) {
    return(if (depth == 0L && !is.null(x)) one_line(x))
  }
  parts <- if (is.environment(x)) {
    x
  } else if (is.list(x)) {
    unclass(x)
  } else {
    attributes(x)[names(attributes(x)) != "class"]
  }
  names <- if (is.environment(x)) ls(x) else names(parts)
  count <- if (is.environment(x)) length(names) else length(parts)
  shown <- seq_len(min(count, if (depth == 0L) INSPECTED_ITEMS else 8L))
  lines <- lapply(shown, function(at) {
    label <- if (isTRUE(nzchar(names[at], keepNA = TRUE))) show_name(names[at]) else sprintf("[[%d]]", at)
    if (is.environment(x) && !is_plain_variable(names[at], x)) {
      return(paste0(label, ": not evaluated"))
    }
    held <- if (is.environment(x)) mget(names[at], x) else parts[at]
    if (is.name(held[[1L]])) {
      return(paste0(label, ": name"))
    }
    line <- shorten(
      paste0(label, ": ", paste(c(show_kind(held[[1L]]), glimpse(held[[1L]])), collapse = ": ")),
      LINE_CHARACTERS
    )
    is_plain_list <- is.list(held[[1L]]) && !is.object(held[[1L]])
    c(line, if (is_plain_list && depth < 2L) sprintf("  %s", outline(held[[1L]], depth + 1L)))
  })
  c(unlist(lines), if (count > length(shown)) sprintf("... and %s more", whole(count - length(shown))))
}

glimpse <- function(x) {
  if (is.data.frame(x)) {
    return(toString(first(attr(x, "names"), 20L)))
  }
  if (is.language(x)) {
    return(one_line(`attributes<-`(x, NULL)))
  }
  if (!is_column(x) || !length(x)) {
    return(NULL)
  }
  # A long vector is shown only as an example, but a short one such as a model's coefficients is shown with its names.
  is_short <- length(x) <= 8L
  tryCatch(error = function(e) NULL, {
    start <- first(x, if (is_short) 8L else 2L)
    toString(c(
      paste0(if (is_short && !is.null(names(start))) paste(shorten(names(start), 20L), "= "), show_items(start, 30L)),
      if (!is_short) "..."
    ))
  })
}

within_budget <- function(lines, characters = OUTLINE_CHARACTERS) {
  fits <- cumsum(nchar(as_utf8(as.character(lines))) + 1L) <= characters
  c(lines[fits], if (!all(fits)) "...")
}
