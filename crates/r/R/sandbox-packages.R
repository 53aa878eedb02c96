# Installing packages in the sandbox. They go to a library in the sandbox's store, which no unconfined R loads from, so the
# reply says what the user must run to have them too. `src/sandbox/environment.ts` sets the variables that this file reads.

# The sandbox's folders, or NULL for an R that has no sandbox.
confinement <- NULL
# The library's stamp at the last look, and the stamps of the packages that there is no need to tell of.
library_stamp <- known_packages <- NULL
# The only mirror in R's list that the sandbox allows.
DEFAULT_MIRROR <- "https://cloud.r-project.org"

set_up_sandbox_before_profiles <- function() {
  if (nzchar(Sys.getenv("ARF_SANDBOX_LIBRARY"))) {
    enter_store()
    adapt_renv()
  }
}

# A pool's session calls this again, since it has other folders than its template.
enter_store <- function() {
  library <- Sys.getenv("ARF_SANDBOX_LIBRARY")
  folders <- normalizePath(c(library, dirname(library), Sys.getenv("TMPDIR")), mustWork = FALSE)
  confinement <<- list(library = folders[1L], store = folders[2L], temp_root = folders[3L])
  link_renv_libraries()
}

set_up_sandbox_after_profiles <- function() {
  if (is.null(confinement)) {
    return()
  }
  # A profile may have put the user's own library first, where a confined R can't install.
  if (is.null(renv_project())) {
    .libPaths(c(confinement$library, .libPaths()), include.site = FALSE)
  }
  follow_renv_library()
  repos <- getOption("repos")
  if ("@CRAN@" %in% repos) {
    # BiocManager would otherwise remark on the choice in each of its calls.
    options(repos = replace(repos, repos == "@CRAN@", DEFAULT_MIRROR), BiocManager.check_repositories = FALSE)
  }
  mark_packages_known()
}

is_within <- function(path, folder) startsWith(paste0(path, "/"), paste0(folder, "/"))

# This is `file.mtime()` in a tenth of the time, since it follows each request.
stamp_library <- function() {
  library <- .libPaths()[1L]
  list(library, .Internal(file.info(library, FALSE))$mtime)
}

# Returns a stamp for each package that the sandbox has installed in the first library, named by the package's folder.
stamp_own_packages <- function() {
  library <- .libPaths()[1L]
  folders <- if (is_within(library, confinement$store)) file.path(library, list_packages(library)) else character()
  folders <- folders[!dirname(Sys.readlink(folders)) %in% linked_libraries()[1L, ]]
  structure(paste(folders, as.numeric(file.mtime(file.path(folders, "DESCRIPTION")))), names = folders)
}

mark_packages_known <- function() {
  library_stamp <<- stamp_library()
  known_packages <<- c(known_packages, stamp_own_packages())
}

# The worker calls this after a client's code. An install ends by moving the package into the library, which changes the
# library's stamp whatever program did it.
tell_of_new_packages <- function() {
  if (is.null(confinement) || identical(stamp_library(), library_stamp)) {
    return()
  }
  own <- stamp_own_packages()
  folders <- names(own)[!own %in% known_packages]
  mark_packages_known()
  packages <- untold(lapply(file.path(folders, "DESCRIPTION"), function(path) as.list(read.dcf(path)[1L, ])))
  if (length(packages) > 0L) {
    uncompiled(tell_user(advise_install(packages)))
  }
}

# An undo takes back this R's memory and leaves installed packages, so what has been told is in a file that it leaves too.
untold <- function(packages) {
  path <- file.path(confinement$temp_root, "arf-told-packages")
  ids <- vapply(packages, function(package) paste(package$Package, package$Version), "")
  is_new <- !ids %in% if (file.exists(path)) readLines(path)
  cat(sprintf("%s\n", ids[is_new]), file = path, sep = "", append = TRUE)
  packages[is_new]
}

# Connection 2 is the console despite the user's sink.
tell_user <- function(...) writeLines(paste(c(...), collapse = " "), getConnection(2L))

advise_install <- function(packages) {
  names(packages) <- vapply(packages, `[[`, "", "Package")
  project <- renv_project()
  is_locked <- are_in_lockfile(packages, project)
  commands <- c(if (any(is_locked)) "renv::restore()", install_commands(packages[!is_locked], !is.null(project)))
  shown <- if (length(packages) > 5L) sprintf("%d packages", length(packages)) else toString(names(packages))
  unknown <- names(commands)[is.na(commands)]
  c(
    sprintf("The sandbox installed %s in a library of its own, which the user's R doesn't load from.", shown),
    if (length(unknown) > 0L) {
      sprintf("The user must install %s from the same source as the code did.", toString(unknown))
    },
    if (!all(is.na(commands))) {
      c(
        sprintf(
          "To have the same, the user must run this in their own R%s:",
          if (is.null(project)) "" else ", in the project"
        ),
        paste(commands[!is.na(commands)], collapse = "; ")
      )
    }
  )
}

are_in_lockfile <- function(packages, project) {
  path <- if (!is.null(project)) renv::paths$lockfile(project)
  records <- if (isTRUE(file.exists(as.character(path)))) {
    tryCatch(renv::lockfile_read(path)$Packages, error = function(e) NULL)
  }
  vapply(packages, function(package) identical(records[[package$Package]]$Version, package$Version), NA)
}

# Returns R code that installs the packages. For a package whose source nothing records, it has an NA of that name.
install_commands <- function(packages, is_for_renv) {
  remotes <- unlist(lapply(packages, remote_of))
  others <- packages[!names(packages) %in% names(remotes)]
  is_developed <- vapply(others, is_developed_here, NA)
  repos <- lapply(others[!is_developed], repositories_of)
  listed <- others[names(repos)[lengths(repos) > 0L]]
  # Installing a package brings what it depends on.
  fields <- unlist(lapply(listed, `[`, c("Depends", "Imports", "LinkingTo")))
  wanted <- listed[!names(listed) %in% unlist(strsplit(as.character(fields), "[^[:alnum:].]+"))]
  urls <- unique(unlist(repos, use.names = FALSE))
  c(
    if (length(wanted) > 0L && is_for_renv) {
      format_call(quote(renv::install), paste0(names(wanted), "@", lapply(wanted, `[[`, "Version")), repos = urls)
    },
    if (length(wanted) > 0L && !is_for_renv) format_call(quote(install.packages), names(wanted), repos = urls),
    if (length(remotes) > 0L) {
      format_call(if (is_for_renv) quote(renv::install) else quote(pak::pkg_install), unname(remotes))
    },
    if (any(is_developed)) format_call(quote(install.packages), getwd(), repos = NULL, type = "source"),
    vapply(repos[lengths(repos) == 0L], function(none) NA_character_, "")
  )
}

format_call <- function(fun, ...) paste(trimws(deparse(as.call(list(fun, ...)), width.cutoff = 500L)), collapse = " ")

is_developed_here <- function(package) {
  is.null(package[["Repository"]]) &&
    file.exists("DESCRIPTION") &&
    package$Package %in% read.dcf("DESCRIPTION", "Package")
}

# Returns the reference that pak and renv take for a package that came from no repository, or NULL. They and remotes record
# these fields as they install.
remote_of <- function(package) {
  type <- package[["RemoteType"]]
  if (is.null(type) || type %in% c("standard", "cran", "bioc", "repository", "bioconductor", "any")) {
    NULL
  } else if (!is.null(package[["RemotePkgRef"]])) {
    package[["RemotePkgRef"]]
  } else if (!is.null(package[["RemoteUsername"]])) {
    place <- paste(
      package[c("RemoteUsername", "RemoteRepo", intersect("RemoteSubdir", names(package)))],
      collapse = "/"
    )
    paste0(type, "::", paste(c(place, package[["RemoteSha"]]), collapse = "@"))
  } else if (!is.null(package[["RemoteUrl"]])) {
    paste0(type, "::", package[["RemoteUrl"]])
  }
}

# `install.packages()` records no address in a package. But it leaves each repository's index in the temp folder: see
# `available.packages()` in R's `src/library/utils/R/packages.R`.
repositories_of <- function(package) {
  if (!is.null(package[["RemoteRepos"]])) {
    return(package[["RemoteRepos"]])
  }
  has_package <- function(index) any(index[, "Package"] == package$Package & index[, "Version"] == package$Version)
  for (path in list.files(tempdir(), "^repos_.*[.]rds$", full.names = TRUE)) {
    if (has_package(readRDS(path))) {
      return(sub(
        "/(src|bin/.*)/contrib(/[^/]*)?$",
        "",
        utils::URLdecode(sub("^repos_(.*)[.]rds$", "\\1", basename(path)))
      ))
    }
  }
  # A repository on disk leaves no index there, but reading its own is quick.
  on_disk <- grep("^file:", unname(getOption("repos")), value = TRUE)
  Filter(function(url) or_else(FALSE, has_package(suppressWarnings(utils::available.packages(repos = url)))), on_disk)
}
