# Finding the lines of an error in scripts whose code has no source references. After the error each file is parsed again,
# with them, and searched for the calls on the stack. A call is looked for only in the function that made it.

MOST_SOURCES <- 100L
# The scripts that have run and the files that they have sourced, newest first. Their functions may still be called.
sources <- list()

note_source <- function(path, text = NULL, file = path) {
  others <- Filter(function(source) source$file != file, sources)
  sources <<- c(list(list(path = path, text = text, file = file)), others[seq_len(min(length(others), MOST_SOURCES))])
}

note_sourced_file <- function(path) {
  if (is.character(path) && isTRUE(file.exists(path))) note_source(path, file = normalizePath(path))
}

# Returns `frames`, with the places that each call may have been written at, and `error`, the source reference of the
# running script's innermost statement that is known to have been running. A scope is a list of places.
place_in_scripts <- function(stack, error_call, begun) {
  indexes <- lapply(c(list(list(path = script$path, text = text)), sources), lazy_index)
  top_level <- indexes[[1L]]()$top_level[[begun]]$scope
  is_in_script <- function(place) identical(place$source, indexes[[1L]]()$source)
  scopes <- frames <- vector("list", length(stack$frames))
  # Code that `eval()` runs may have been written in any of the frames before it.
  reachable <- function(number) c(top_level, unlist(scopes[seq_len(number)], recursive = FALSE))
  # A sourced file's top-level code runs in the global environment too.
  global_scope <- function() {
    c(top_level, unlist(scopes[vapply(stack$functions, identical, NA, eval)], recursive = FALSE))
  }
  for (number in seq_along(frames)) {
    parent <- stack$parents[number]
    scope <- if (parent == 0L) {
      global_scope()
    } else if (parent < number && stack$is_closure[parent]) {
      scopes[[parent]]
    } else {
      reachable(number - 1L)
    }
    frames[number] <- list(find_code(stack$calls[[number]], scope))
    scopes[number] <- list(find_scope(stack, number, indexes))
  }

  # A primitive has no frame, and neither has the lookup of a variable.
  depth <- length(frames)
  has_frame <- any(vapply(stack$calls[seq_len(depth)], identical, NA, error_call))
  innermost <- if (depth > 0L && stack$is_closure[depth]) scopes[[depth]] else reachable(depth)
  primitive <- if (!has_frame && is.call(error_call)) {
    find_code(error_call, c(innermost, if (!length(find_code(error_call, innermost))) reachable(depth)))
  }
  variable <- Find(function(place) is.name(place$code) && is_quoted_in(place$code, message_of(seen$error)), innermost)
  candidates <- c(list(primitive, if (!is.null(variable)) list(variable)), rev(frames))
  is_certain <- function(places) {
    length(unique(lapply(places, function(place) place$span[7L]))) == 1L && is_in_script(places[[1L]])
  }
  list(frames = frames, error = Find(is_certain, candidates)[[1L]]$span)
}

find_code <- function(code, scope) Filter(function(place) identical(place$code, code), scope)

is_quoted_in <- function(name, message) {
  any(vapply(sprintf(c("'%s'", '"%s"'), as.character(name)), grepl, NA, message, fixed = TRUE))
}

# The code that a frame is running, if that is one of the user's functions or a top-level expression of a sourced file.
find_scope <- function(stack, number, indexes) {
  running <- stack$functions[[number]]
  if (identical(running, eval)) {
    # `source()` evaluates an expression vector of length one.
    code <- stack$frames[[number]]$expr
    if (!is.expression(code) || length(code) != 1L) {
      return(NULL)
    }
    find <- function(index) Filter(function(part) identical(part$code, code[[1L]]), index$top_level)
    indexes <- indexes[-1L]
  } else if (stack$is_closure[number] && identical(topenv(environment(running)), globalenv())) {
    find <- function(index) {
      alike <- Filter(
        function(part) identical(part$code[[3L]], body(running)) && identical(part$code[[2L]], formals(running)),
        index$functions
      )
      named <- Filter(function(part) identical(part$name, stack$calls[[number]][[1L]]), alike)
      if (length(named)) named else alike
    }
  } else {
    return(NULL)
  }
  for (index in indexes) {
    parts <- find(index())
    if (length(parts)) return(unlist(lapply(parts, `[[`, "scope"), recursive = FALSE))
  }
}

lazy_index <- function(source) {
  # A file may have gone or changed since it was sourced. Code that is no longer in it just isn't found.
  delayedAssign("index", tryCatch(suppressWarnings(index_source(source)), error = function(e) NULL))
  function() index
}

# Returns a file's `top_level` expressions and its `functions`. Each has its `code`, and a `scope` with the places of its
# calls and variables, apart from those in the functions that it defines.
index_source <- function(source) {
  lines <- if (is.null(source$text)) readLines(source$file) else source$text
  plain <- parse(text = lines, keep.source = FALSE)
  marked <- parse(text = lines, srcfile = srcfile(source$path), keep.source = TRUE)
  identity <- environment()
  functions <- list()

  # `code` and `twin` are the same code without and with source references, and `span` is the statement that it is in.
  visit <- function(code, twin, span, name = NULL) {
    place <- list(list(code = code, span = span, path = source$path, source = identity))
    if (!is.call(code)) {
      return(if (is.name(code)) place)
    }
    head <- if (is.name(code[[1L]])) as.character(code[[1L]]) else ""
    if (head == "function") {
      scope <- visit_all(c(as.list(code[[2L]]), list(code[[3L]])), c(as.list(twin[[2L]]), list(twin[[3L]])), list(span))
      functions[[length(functions) + 1L]] <<- list(code = code, name = name, scope = scope)
      return(NULL)
    }
    is_pair <- length(code) == 3L
    if (is_pair && head %in% c("<-", "=", "<<-") && is.name(code[[2L]])) {
      return(c(place, visit(code[[3L]], twin[[3L]], span, code[[2L]])))
    }
    if (is_pair && head %in% c("$", "@")) {
      return(c(place, visit(code[[2L]], twin[[2L]], span)))
    }
    c(
      place,
      visit_all(
        as.list(code),
        as.list(twin),
        if (head == "{" && !is.null(attr(twin, "srcref"))) attr(twin, "srcref") else list(span)
      )
    )
  }
  visit_all <- function(parts, twins, spans) {
    # An argument that is left out is the empty name.
    is_code <- vapply(parts, function(part) !missing(part) && is.language(part) && !identical(part, quote(expr = )), NA)
    unlist(
      .mapply(visit, list(parts[is_code], twins[is_code], rep_len(spans, length(parts))[is_code]), NULL),
      recursive = FALSE,
      use.names = FALSE
    )
  }

  top_level <- lapply(seq_along(plain), function(at) {
    list(code = plain[[at]], scope = visit(plain[[at]], marked[[at]], attr(marked, "srcref")[[at]]))
  })
  list(source = identity, top_level = top_level, functions = functions)
}
