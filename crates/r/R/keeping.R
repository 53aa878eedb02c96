# The image that is kept for a later session. No sandbox can reach its file, so it travels on the channel in both directions.

MOST_KEPT_NAMES <- 30L
MOST_PATHS_IN_VARIABLE <- 1000L

# `request$temp_folder` is that of the workspace. `request$is_copy` means that this R was woken for this one request.
send_kept_image <- function(request) {
  if (request$is_copy) {
    .Call(C_skip_next_callbacks)
  }
  names <- ls(globalenv())
  also_lost <- c(
    sprintf("the child process %s", lost_entries[names(lost_entries) == "process"]),
    sprintf(
      "the file in tempdir() that `%s` names",
      Filter(function(name) names_file_in(request$temp_folder, name), names)
    )
  )
  put_image(function(object, hook) .Call(C_send_image_part, object, hook), also_lost)
  hidden <- setdiff(ls(globalenv(), all.names = TRUE), c(names, ".Random.seed"))
  list(names = as_utf8(first(c(names, hidden), MOST_KEPT_NAMES)), count = length(names) + length(hidden))
}

names_file_in <- function(folder, name) {
  held <- if (is_plain_variable(name, globalenv())) mget(name, globalenv())
  if (!is.character(held[[1L]]) || length(unclass(held[[1L]])) > MOST_PATHS_IN_VARIABLE) {
    return(FALSE)
  }
  paths <- as.vector(unclass(held[[1L]]))
  or_else(FALSE, any(file.exists(paths[which(startsWith(paths, paste0(folder, "/")))])))
}

# The name's prefix keeps the file out of what an undo takes back.
received_image_path <- function() file.path(tempdir(check = TRUE), "arf-resumed")

# With no bytes, it removes what has been received.
receive_image_piece <- function(request) {
  if (is.null(request$bytes)) {
    return(unlink(received_image_path()))
  }
  connection <- file(received_image_path(), if (request$start == 0) "wb" else "ab")
  tryCatch(suppressWarnings(writeBin(request$bytes, connection)), finally = suppressWarnings(close(connection)))
  if (file.size(received_image_path()) != request$start + length(request$bytes)) {
    stop("there is no room for it in ", tempdir(), call. = FALSE)
  }
  NULL
}

# With `request$is_adding`, R has run code of its own, and loses nothing that the code has made.
resume_image <- function(request) {
  path <- received_image_path()
  on.exit(unlink(path))
  is_merging <- request$is_adding && length(setdiff(ls(globalenv(), all.names = TRUE), ".Random.seed")) > 0L
  packages_before <- .packages()
  place <- if (is_merging) add_variables else replace_variables
  taken <- take_up_image(list(path = path, start = 0), place, request$is_adding, .libPaths())
  list(
    lost = taken$lost,
    has_all_packages = taken$has_all_packages,
    is_merged = is_merging,
    names = as_utf8(as.character(names(taken$placed))),
    new_names = as_utf8(unname(taken$placed)),
    packages = as_utf8(rev(setdiff(.packages(), packages_before)))
  )
}

# Where the session has another value under the same name, the session's stays, and the image's gets a new name.
add_variables <- function(variables) {
  own <- ls(globalenv(), all.names = TRUE)
  is_same <- function(name) {
    is_plain_variable(name, globalenv()) &&
      is_plain_variable(name, variables) &&
      identical(mget(name, globalenv()), mget(name, variables))
  }
  # The seed and S4's tables mean nothing under another name.
  is_needless <- function(name) name %in% own && (name == ".Random.seed" || startsWith(name, ".__") || is_same(name))
  names <- as.character(Filter(Negate(is_needless), ls(variables, all.names = TRUE)))
  new_names <- names
  taken <- union(own, names)
  is_clash <- names %in% own
  new_names[is_clash] <- make.unique(c(taken, sprintf("%s_kept", names[is_clash])), sep = "_")[-seq_along(taken)]
  copy_bindings(names, variables, globalenv(), new_names)
  structure(new_names, names = names)
}
