# The environment variables that a person allows while R is running.

taken_variables <- character()

# A copy of R is sent them all again. It takes none twice, since the user's code may have changed one.
take_variables <- function(request) {
  is_new <- !request$names %in% taken_variables
  if (any(is_new)) {
    names <- request$names[is_new]
    do.call(Sys.setenv, structure(as.list(request$values[is_new]), names = names))
    taken_variables <<- c(taken_variables, names)
    # They are no change of the user's, which an image would report as lost.
    variables_at_start <<- c(variables_at_start, paste0(names, "=", request$values[is_new]))
  }
  NULL
}
