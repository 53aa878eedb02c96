# Task callbacks. The worker evaluates each expression itself, and then gives R's main loop a line that does nothing, so
# that R does its end-of-line duties. Callbacks are one of those, and they have to hear of the expression instead. See
# `Rf_ReplIteration()` in R's `src/main/main.c`.

# `src/console.rs` has the line's text.
NO_OP <- quote(base::invisible(base::.Last.value))

add_task_callback <- function(f, data = NULL, name = character()) {
  callback <- if (!is.function(f)) {
    f
  } else {
    function(expr, value, ok, visible, ...) {
      if (identical(expr, NO_OP)) {
        task <- .Call(C_finished_task)
        # R also gets such a line when no expression has run, as after a syntax error.
        if (is.null(task)) {
          return(TRUE)
        }
        expr <- task[[1L]]
        visible <- task[[2L]]
      }
      f(expr, value, ok, visible, ...)
    }
  }
  if (missing(data)) {
    originals$addTaskCallback(callback, name = name)
  } else {
    originals$addTaskCallback(callback, data, name)
  }
}
