# Listing variables, without running any of their code.

MOST_COLUMN_NAMES <- 100L

# Writing a value out is slow, so in a huge workspace only the first variables have theirs.
MOST_VALUES <- 1000L

list_objects <- function(request) {
  names <- ls(place)
  listed <- first(names, request$limit)
  list(
    frame = describe_place(),
    count = length(names),
    objects = unname(Map(describe_object, listed, seq_along(listed) <= MOST_VALUES))
  )
}

describe_object <- function(name, has_value) {
  if (bindingIsActive(name, place)) {
    return(list(name = as_utf8(name), class = "active binding"))
  }
  if (!is_plain_variable(name, place)) {
    return(list(name = as_utf8(name), class = "promise"))
  }
  # The value is fetched inside a list, since a variable can hold the empty symbol, which is an error to evaluate.
  held <- mget(name, place)
  about <- list(name = as_utf8(name), class = as_utf8(class(held[[1L]])))
  if (is.name(held[[1L]])) {
    return(if (nzchar(as.character(held[[1L]]))) about else list(name = about$name, class = "missing argument"))
  }
  x <- held[[1L]]
  columns <- if (is.data.frame(x)) {
    attr(x, "names")
  } else if (is_arrow_table(x)) {
    or_else(NULL, x$ColumnNames())
  }
  is_scalar <- has_value &&
    is.atomic(x) &&
    length(unclass(x)) == 1L &&
    (!is.object(x) || class(x)[1L] %in% c("factor", "ordered", "Date", "POSIXct"))
  c(
    about,
    list(
      shape = as.double(shape_of(x)),
      columns = if (!is.null(columns)) as_utf8(columns[seq_len(min(length(columns), MOST_COLUMN_NAMES))]),
      value = if (is_scalar) tryCatch(show_items(x, 80L), error = function(e) NULL)
    )
  )
}

# Whether reading the variable would run no code.
is_plain_variable <- function(name, place) !bindingIsActive(name, place) && !.Call(C_is_unforced, as.name(name), place)

# This avoids calling a class's `dim()` method, which could run any code, even a database query. A list with a class
# has a length only if it is a vector of items, since the count of a model's or a query's parts would pass for its size.
shape_of <- function(x) {
  if (is.data.frame(x)) {
    return(if (!is_pending_table(x)) c(.row_names_info(x, 2L), length(unclass(x))))
  }
  if (is_arrow_table(x)) {
    return(or_else(NULL, c(x$num_rows, x$num_columns)))
  }
  dimensions <- attr(x, if (isS4(x)) "Dim" else "dim", exact = TRUE)
  if (!is.null(dimensions)) {
    dimensions
  } else if (is.atomic(x) || is.list(x) && (!is.object(x) || inherits(x, c("POSIXlt", "sfc", "vctrs_vctr")))) {
    tryCatch(length(x), error = function(e) NULL)
  }
}

# Returns a short text for each item of a vector. Strings are quoted, so that spaces and the text "NA" can be told apart.
show_items <- function(x, width) {
  if (inherits(x, "integer64")) {
    suppressWarnings(load_bit64())
  }
  if (inherits(x, "integer64") && !isNamespaceLoaded("bit64")) {
    return(rep("<integer64>", length(x)))
  }
  if (is.character(x) || is.factor(x)) {
    return(encodeString(shorten(as.character(x), width), quote = '"'))
  }
  # `format()` gives these the same text, and takes far longer.
  if (!is.object(x) && (is.integer(x) || is.logical(x))) {
    return(paste(x))
  }
  show <- function(item) if (is.object(item)) format(item) else format(item, digits = 7L, scientific = 3L)
  shorten(vapply(seq_along(x), function(at) trimws(paste(show(unname(x[at])), collapse = " ")), ""), width)
}

shorten <- function(text, width) {
  text <- as_utf8(text)
  is_long <- !is.na(text) & nchar(text) > width
  text[is_long] <- paste0(substr(text[is_long], 1L, width - 3L), "...")
  text
}
