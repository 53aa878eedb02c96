# The part of an image that decides which function answers to a name: the loaded packages, and the search path.

# Returns where each loaded package came from, by name. `code` is given for one that `pkgload::load_all()` has loaded.
describe_packages <- function() {
  sapply(setdiff(loadedNamespaces(), "base"), simplify = FALSE, function(name) {
    package <- list(path = getNamespaceInfo(name, "path"), version = getNamespaceVersion(name)[[1L]])
    if (!is_loaded_from_source(name)) {
      return(package)
    }
    attached <- if (name %in% .packages()) ls(paste0("package:", name))
    exports_all <- length(setdiff(attached, offered_by(name))) > 0L
    c(package, list(code = code_of(name), is_attached = name %in% .packages(), exports_all = exports_all))
  })
}

is_loaded_from_source <- function(name) isNamespaceLoaded("pkgload") && pkgload::is_dev_package(name)

offered_by <- function(name) c(getNamespaceExports(name), ls(getNamespaceInfo(name, "lazydata"), all.names = TRUE))

code_of <- function(name) {
  namespace <- asNamespace(name)
  plain <- Filter(function(each) is_plain_variable(each, namespace), ls(namespace))
  lapply(Filter(is.function, mget(plain, namespace)), deparse)
}

# Returns what was lost, in words. Packages are built for one version of R, so only with `is_same_r` do their paths count.
restore_packages <- function(packages, is_same_r) {
  libraries <- lapply(packages, function(package) {
    if (is_same_r && is.null(package$code) && !is.null(package$path)) dirname(package$path)
  })
  # These go first, or a package that imports one of them would load the copy in the usual library.
  is_unusual <- vapply(names(packages), NA, FUN = function(name) {
    !is.null(packages[[name]]$code) || !all(libraries[[name]] %in% .libPaths()[1L])
  })
  from_source <- vapply(packages, function(package) !is.null(package$code), NA)
  unlist(lapply(names(packages)[order(!from_source, !is_unusual)], function(name) {
    package <- packages[[name]]
    is_loaded <- succeeds(
      if (is.null(package$code)) {
        loadNamespace(name, lib.loc = c(libraries[[name]], .libPaths()))
      } else {
        pkgload::load_all(
          package$path,
          attach = package$is_attached,
          export_all = package$exports_all,
          helpers = package$exports_all,
          attach_testthat = FALSE,
          quiet = TRUE
        )
      }
    )
    if (!is_loaded) {
      sprintf("the package %s, which could not be loaded", name)
    } else if (!is.null(package$code) && !identical(code_of(name), package$code)) {
      sprintf("the package %s as it was loaded, since load_all() has loaded its files as they are now", name)
    } else if (is_same_r && !is.null(package$version) && getNamespaceVersion(name) != package$version) {
      sprintf(
        "version %s of the package %s, since %s is now installed",
        package$version,
        name,
        getNamespaceVersion(name)
      )
    }
  }))
}

# The search path between the global environment and R's own last two entries, from the bottom up.
attached_environments <- function() {
  positions <- rev(which(!search() %in% c(".GlobalEnv", "Autoloads", "package:base")))
  structure(lapply(positions, pos.to.env), names = search()[positions])
}

# Returns an entry for each of `attached_environments()`. A package's has the names that `library()` left out. Any other
# has `is_saved` if the image holds its variables, which it doesn't if a profile made it or if it has pointers.
describe_search_path <- function() {
  attached <- attached_environments()
  unname(Map(names(attached), attached, f = function(name, place) {
    package <- sub("^package:", "", name)
    if (package != name && isNamespaceLoaded(package)) {
      return(list(name = name, package = package, exclude = setdiff(offered_by(package), ls(place, all.names = TRUE))))
    }
    list(name = name, is_saved = !name %in% search_at_start && !has_pointer(copy_environment(place)))
  }))
}

# Attaches the packages, and an empty environment for each entry that is saved. Returns the environment of each entry, or
# NULL for one that is missing.
restore_search_path <- function(entries, keeps_others) {
  position_of <- function(place) {
    Position(function(position) identical(pos.to.env(position), place), seq_along(search()))
  }
  take_off <- function(position) succeeds(detach(pos = position, force = TRUE))
  places <- vector("list", length(entries))
  below <- as.environment("Autoloads")
  for (index in seq_along(entries)) {
    entry <- entries[[index]]
    # A profile, or a package as it was attached, may have made the entry already.
    found <- setdiff(which(search() == entry$name), vapply(Filter(is.environment, places), position_of, 1L))[1L]
    is_in_place <- isTRUE(found < position_of(below))
    if (isTRUE(entry$is_saved)) {
      if (!is.na(found)) {
        take_off(found)
      }
      places[[index]] <- attach(NULL, pos = position_of(below), name = entry$name)
    } else if (!is.null(entry$package) && isNamespaceLoaded(entry$package)) {
      is_as_it_was <- is_in_place &&
        setequal(entry$exclude, setdiff(offered_by(entry$package), ls(pos.to.env(found), all.names = TRUE)))
      if (!is_as_it_was && !is_loaded_from_source(entry$package)) {
        if (!is.na(found)) {
          take_off(found)
        }
        # Given any other library, `library()` would load the copy that it finds there.
        folder <- dirname(getNamespaceInfo(entry$package, "path"))
        succeeds(library(
          entry$package,
          lib.loc = folder,
          character.only = TRUE,
          pos = position_of(below),
          exclude = intersect(entry$exclude, offered_by(entry$package)),
          warn.conflicts = FALSE
        ))
      }
      if (entry$name %in% search()) places[[index]] <- as.environment(entry$name)
    } else if (!is.na(found)) {
      places[[index]] <- pos.to.env(found)
    }
    if (is.environment(places[[index]]) && position_of(places[[index]]) < position_of(below)) below <- places[[index]]
  }
  wanted <- c(vapply(entries, function(entry) entry$name, ""), if (keeps_others) search())
  for (name in setdiff(grep("^package:", names(attached_environments()), value = TRUE), wanted)) {
    take_off(match(name, search()))
  }
  places
}
