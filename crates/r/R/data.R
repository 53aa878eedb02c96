# Moving data. Each of these returns what the worker then evaluates at top level, so no frame of ours is in a
# traceback, and no text is ever parsed.

get_object <- function(request) unless_too_large(as.name(request$name), request$limits)

set_object <- function(request) {
  if (request$has_integer64) load_bit64()
  assign(request$name, request$value, envir = globalenv())
  NULL
}

call_function <- function(request) {
  if (request$has_integer64) load_bit64()
  parts <- regmatches(request$name, regexec("^([[:alnum:].]+)::([^:].*)$", request$name))[[1L]]
  callee <- if (length(parts)) call("::", as.name(parts[2L]), as.name(parts[3L])) else as.name(request$name)
  unless_too_large(as.call(c(list(callee), request$value)), request$limits)
}

# Has the worker measure the expression's value before it is sent. The call holds primitives themselves, which add no
# frame and which no variable can mask. `{` keeps `.External` from treating a name such as `...` specially.
unless_too_large <- function(expression, limits) {
  as.call(list(.External, C_unless_too_large, as.call(list(`{`, expression)), limits))
}

# Until bit64's methods are registered, R prints and computes with an integer64's bits as if they were a double's.
load_bit64 <- function() {
  if (!requireNamespace("bit64", quietly = TRUE)) {
    warning("the bit64 package is not installed, so R can store these bigints but will misread them if it prints or computes with them", call. = FALSE)
  }
}
