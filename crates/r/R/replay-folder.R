# The folder in which a script is checked. The fresh R can only read the project, so it works in a stand-in. Whatever the session may
# have written is copied there, and all else is a link. The confined R makes the stand-in itself, so it has nothing that is hidden.

# The stand-in's `folder`, and the `project` that it stands for.
stand_in <- NULL

MOST_SEARCHED_ENTRIES <- 50000L
MOST_LINKED_NEIGHBOURS <- 1000L
MOST_COPIED_BYTES <- 2^31
# How many folders above the project are there too, for paths such as `../data`.
STAND_IN_PARENTS <- 2L

# `request$since` is when the session began. `copied`, `omitted` and `linked` are paths from the project, and the last are to lead
# to `targets`. Returns the stand-in's path, and the folders that hold software and no data.
enter_stand_in <- function(request) {
  project <- request$project
  top <- file.path(dirname(tempdir()), paste0(basename(tempdir()), "-project"))
  top <- if (request$is_confined) top else file.path(tempdir(), "project")
  parents <- Reduce(function(path, level) dirname(path), seq_len(STAND_IN_PARENTS), project, accumulate = TRUE)
  parents <- rev(unique(parents))
  folder <- Reduce(file.path, basename(parents[-1L]), top, accumulate = TRUE)
  dir.create(folder[length(folder)], recursive = TRUE)
  for (level in seq_len(length(parents) - 1L)) {
    names <- setdiff(list_entries(parents[level]), basename(parents[level + 1L]))
    if (length(names) <= MOST_LINKED_NEIGHBOURS) {
      link_to(file.path(parents[level], names), file.path(folder[level], names))
    }
  }
  stand_in <<- list(project = project, folder = normalizePath(folder[length(folder)], "/"))

  absent <- c(request$omitted, request$linked)
  changed <- find_changed_entries(project, request$since)
  mirror("", with_parents(c(changed, request$copied, dirname(as.character(absent)))), absent)
  for (at in seq_along(request$linked)) {
    path <- file.path(stand_in$folder, request$linked[at])
    dir.create(dirname(path), FALSE, recursive = TRUE)
    link_to(request$targets[at], path)
  }
  setwd(stand_in$folder)
  software <- c(.libPaths(), R.home(), sub("/lib(64)?/R$", "", R.home()))
  list(
    folder = as_utf8(stand_in$folder),
    temp = as_utf8(normalizePath(tempdir(), "/")),
    software = as_utf8(normalizePath(software, "/"))
  )
}

list_entries <- function(folder) list.files(folder, all.files = TRUE, no.. = TRUE)

link_to <- function(targets, paths) if (length(paths)) suppressWarnings(file.symlink(targets, paths))

with_parents <- function(paths) {
  paths <- setdiff(paths, c(".", "/", ""))
  if (length(paths)) union(paths, with_parents(dirname(paths))) else character()
}

# The paths of the entries that have changed since a time, searched from the top down. Hidden folders and libraries are passed over.
find_changed_entries <- function(project, since) {
  changed <- character()
  searched <- 0L
  paths <- list_entries(project)
  while (length(paths) && searched < MOST_SEARCHED_ENTRIES) {
    searched <- searched + length(paths)
    paths <- paths[Sys.readlink(file.path(project, paths)) %in% ""]
    status <- file.info(file.path(project, paths), extra_cols = FALSE)
    is_apart <- status$isdir %in% TRUE & grepl("^([.].*|renv|node_modules)$", basename(paths))
    changed <- c(changed, paths[which(as.double(status$ctime) >= since & !is_apart)])
    folders <- paths[status$isdir %in% TRUE & !is_apart]
    paths <- unlist(lapply(folders, function(folder) file.path(folder, list_entries(file.path(project, folder)))))
  }
  changed
}

# Fills the stand-in's `folder`, which is "" or ends in a slash. The entries in `real` are copied, and those in `absent` left out.
mirror <- function(folder, real, absent) {
  paths <- setdiff(sprintf("%s%s", folder, list_entries(file.path(stand_in$project, folder))), absent)
  from <- file.path(stand_in$project, paths)
  to <- file.path(stand_in$folder, paths)
  for (at in which(paths %in% real)) {
    if (dir.exists(from[at])) {
      dir.create(to[at])
      mirror(paste0(paths[at], "/"), real, absent)
    } else if (isTRUE(file.size(from[at]) > 0 && file.size(from[at]) <= MOST_COPIED_BYTES)) {
      suppressWarnings(file.copy(from[at], to[at], copy.date = TRUE))
    } else if (isTRUE(file.size(from[at]) == 0)) {
      # A named pipe has no size either, and reading one would never end.
      file.create(to[at])
    }
  }
  is_missing <- !file.exists(to)
  link_to(from[is_missing], to[is_missing])
}

# Gives the stand-in those of the project's files `request$paths` that it lacks.
bring_back_files <- function(request) {
  for (path in request$paths[!file.exists(file.path(stand_in$folder, request$paths))]) {
    to <- file.path(stand_in$folder, path)
    dir.create(dirname(to), FALSE, recursive = TRUE)
    suppressWarnings(file.copy(file.path(stand_in$project, path), to))
  }
  NULL
}

# Returns those of `request$paths` that are files. A relative one is from `request$folder`, or else from the stand-in.
keep_plain_files <- function(request) {
  paths <- request$paths
  whole <- ifelse(startsWith(paths, "/"), paths, file.path(c(request$folder, stand_in$folder)[1L], paths))
  as_utf8(paths[utils::file_test("-f", as.character(whole))])
}
