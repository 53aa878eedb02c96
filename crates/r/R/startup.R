# What has to be in place before the profiles run, since they can already use it.

# `site_profile` is what R_PROFILE held before `src/startup.rs` borrowed it.
set_up_before_profiles <- function(site_profile, has_history) {
  if (is.null(site_profile)) {
    Sys.unsetenv("R_PROFILE")
  } else {
    Sys.setenv(R_PROFILE = site_profile)
  }
  adapt_package("base", list(addTaskCallback = add_task_callback))
  history_functions <- list(savehistory = save_history, loadhistory = load_history, timestamp = add_timestamp)
  adapt_package("utils", c(list(View = view), if (has_history) history_functions))
  set_up_sandbox_before_profiles()
}

# R's own versions of the functions that the worker replaces, by name.
originals <- new.env()

# Replaces some of a package's functions, now or when it is loaded.
adapt_package <- function(package, replacements) {
  when_loaded(package, function() {
    for (name in names(replacements)) {
      replace_function(package, name, replacements[[name]])
    }
  })
}

when_loaded <- function(package, action) {
  force(action)
  if (isNamespaceLoaded(package)) action() else setHook(packageEvent(package, "onLoad"), function(...) action())
}

replace_function <- function(package, name, replacement) {
  original <- originals[[name]] <- asNamespace(package)[[name]]
  attached <- intersect(paste0("package:", package), search())
  for (place in c(asNamespace(package), lapply(attached, as.environment))) {
    # An editor's start-up code may have put its own version there.
    if (identical(place[[name]], original)) overwrite(place, name, replacement)
  }
}

# Assigns to a binding that may be locked.
overwrite <- function(place, name, value) {
  was_locked <- bindingIsLocked(name, place)
  unlockBinding(name, place)
  assign(name, value, place)
  if (was_locked) lockBinding(name, place)
}
