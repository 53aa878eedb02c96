# Moving data. Each of these returns what the worker then evaluates at top level, so no frame of ours is in a
# traceback, and no text is ever parsed.

get_object <- function(request) as.name(request$name)

set_object <- function(request) {
  assign(request$name, request$value, envir = globalenv())
  NULL
}

call_function <- function(request) {
  parts <- regmatches(request$name, regexec("^([[:alnum:].]+)::([^:].*)$", request$name))[[1L]]
  callee <- if (length(parts)) call("::", as.name(parts[2L]), as.name(parts[3L])) else as.name(request$name)
  as.call(c(list(callee), request$value))
}

list_objects <- function(request) lapply(ls(globalenv()), describe_object)

describe_object <- function(name) {
  if (bindingIsActive(name, globalenv())) return(list(name = as_utf8(name), class = "active binding"))
  if (.Call(C_is_unforced, as.name(name))) return(list(name = as_utf8(name), class = "promise"))
  # By a list, since a variable can hold the empty symbol.
  held <- mget(name, globalenv())
  list(name = as_utf8(name), class = as_utf8(class(held[[1L]])), shape = if (!is.name(held[[1L]])) as.double(shape_of(held[[1L]])))
}

# A `dim` method could run anything, even a query.
shape_of <- function(x) {
  if (is.data.frame(x)) return(c(.row_names_info(x, 2L), length(unclass(x))))
  dimensions <- attr(x, if (isS4(x)) "Dim" else "dim", exact = TRUE)
  if (!is.null(dimensions)) dimensions else if (is.atomic(x) || is.list(x)) tryCatch(length(x), error = function(e) NULL)
}
