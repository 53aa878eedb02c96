# Turning any value into one that has a mapping, for `as: 'plain'`. `src/data/values/plain.ts` then gives it its shape.

# These classes are never turned into text. `src/data/kind.ts` knows what their items mean, or the stored numbers are the values.
READABLE_CLASSES <- c(
  "factor",
  "Date",
  "POSIXt",
  "difftime",
  "ITime",
  "integer64",
  "numeric_version",
  "haven_labelled",
  "units"
)
SHAPING_ATTRIBUTES <- c("names", "dim", "dimnames", "class", "levels", "row.names", "units")
DEEPEST_PLAIN <- 100L

as_plain <- function(x, depth = 0L) {
  if (is.null(.Call(C_find_unmapped, x, TRUE))) {
    return(x)
  }
  if (depth > DEEPEST_PLAIN) {
    return("<nested too deeply>")
  }
  if (is.function(x) || is.language(x) && !is.expression(x)) {
    return(as_utf8(paste(deparse(without_class(x), width.cutoff = 500L), collapse = "\n")))
  }
  if (isS4(x)) {
    x <- without_s4(x)
  }
  if (is.pairlist(x) || is.expression(x)) {
    x <- as.list(x)
  }
  if (!is.atomic(x) && typeof(x) != "list") {
    return(sprintf("<%s>", class(x)[1L]))
  }

  kept <- attributes(x)[intersect(names(attributes(x)), SHAPING_ATTRIBUTES)]
  if (!is.null(kept$row.names)) {
    kept$row.names <- .row_names_info(x, 0L)
  }
  if (is.complex(x) || has_text_method(x)) {
    x <- as.character(if (is.list(x)) format(x) else x)
    kept <- if (length(x) == max(length(kept[["names"]]), prod(kept[["dim"]]))) {
      kept[intersect(names(kept), c("names", "dim", "dimnames"))]
    }
  }
  # A symbol among the items may be the empty one, which no function can take as an argument, so each item is boxed in a list.
  items <- if (is.list(x)) {
    lapply(lapply(seq_along(unclass(x)), function(at) .subset(x, at)), plain_item, depth)
  } else if (is.character(x)) {
    as_utf8(`attributes<-`(x, NULL))
  } else {
    x
  }
  `attributes<-`(items, lapply(kept, as_plain, depth + 1L))
}

plain_item <- function(boxed, depth) {
  if (is.name(boxed[[1L]])) as_utf8(as.character(boxed[[1L]])) else as_plain(boxed[[1L]], depth + 1L)
}

without_class <- function(x) if (is.call(x) || typeof(x) == "closure") `attributes<-`(x, NULL) else x

without_s4 <- function(x) {
  if (inherits(x, "Matrix")) {
    return(as.matrix(x))
  }
  if (is.atomic(x)) {
    return(as.character(format(x)))
  }
  if (is.list(x)) {
    return(asS4(x, FALSE))
  }
  if (is.environment(x)) x else attributes(x)[names(attributes(x)) != "class"]
}

# A class with its own `as.character()`, as roman numerals and months have, stores numbers that aren't its values.
has_text_method <- function(x) {
  if (!is.object(x) || inherits(x, READABLE_CLASSES)) {
    return(FALSE)
  }
  if (is.list(x)) {
    return(inherits(x, "vctrs_rcrd"))
  }
  any(vapply(class(x), function(class) !is.null(utils::getS3method("as.character", class, optional = TRUE)), NA))
}
