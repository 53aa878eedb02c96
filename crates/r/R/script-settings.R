# Putting R's own settings back at a script's end, so that one script can't change the result of the next.
#
# Variables and packages stay. So does whatever a package sets as it loads, since it won't load again.

LOCALE_CATEGORIES <- c(
  "LC_COLLATE",
  "LC_CTYPE",
  "LC_MONETARY",
  "LC_NUMERIC",
  "LC_TIME",
  if (.Platform$OS.type == "unix") c("LC_MESSAGES", "LC_PAPER", "LC_MEASUREMENT")
)
# R keeps these options in C as well, and removing one leaves that copy as it is: see `do_options()` in R's
# `src/main/options.c`.
UNSET_OPTION_DEFAULTS <- list(
  showErrorCalls = FALSE,
  showWarnCalls = FALSE,
  showNCalls = 50L,
  max.contour.segments = 25000L
)
# These graphical parameters describe the plot that was drawn last, or follow from others.
PLOT_STATE <- c(
  "fig",
  "fin",
  "mai",
  "mfcol",
  "mfg",
  "new",
  "omd",
  "omi",
  "pin",
  "plt",
  "usr",
  "xaxp",
  "xlog",
  "yaxp",
  "ylog"
)

single_setting <- function(read, write) {
  list(read = function() list(value = read()), write = function(name, value) write(value))
}

# The defaults of a graphics device, which the function `accessor` of grDevices both reads and sets.
device_defaults <- function(accessor) {
  access <- function(arguments) do.call(getExportedValue("grDevices", accessor), arguments)
  single_setting(
    function() if (isNamespaceLoaded("grDevices")) access(list()),
    function(defaults) access(if (is.null(defaults)) list(reset = TRUE) else defaults)
  )
}

# For each kind of setting, `read` returns a named list, and `write` sets one entry. The value NULL removes the entry.
SETTINGS <- list(
  options = list(read = function() as.list(.Options), write = function(name, value) {
    if (is.null(value) && name %in% names(UNSET_OPTION_DEFAULTS)) {
      options(UNSET_OPTION_DEFAULTS[name])
    }
    options(structure(list(value), names = name))
  }),
  variables = list(
    read = function() {
      names <- sub("=.*", "", list_variables(), useBytes = TRUE)
      as.list(Sys.getenv(names[nzchar(names) & validUTF8(names)], names = TRUE))
    },
    write = function(name, value) {
      if (is.null(value)) {
        Sys.unsetenv(name)
      } else {
        do.call(Sys.setenv, structure(list(value), names = name))
      }
      # The translations of R's messages are cached.
      if (name == "LANGUAGE") bindtextdomain(NULL)
    }
  ),
  locale = list(read = function() sapply(LOCALE_CATEGORIES, Sys.getlocale, simplify = FALSE), write = Sys.setlocale),
  hooks = list(read = function() as.list(.userHooksEnv, all.names = TRUE), write = function(name, value) {
    setHook(name, value, "replace")
  }),
  task_callbacks = list(
    read = function() sapply(getTaskCallbackNames(), identity, simplify = FALSE),
    write = function(name, value) if (is.null(value)) removeTaskCallback(name)
  ),
  libraries = single_setting(.libPaths, function(paths) .libPaths(paths, include.site = FALSE)),
  umask = single_setting(function() Sys.umask(NA), Sys.umask),
  compiler = single_setting(function() .Internal(enableJIT(-1L)), function(level) .Internal(enableJIT(level))),
  tracing = single_setting(tracingState, tracingState),
  debugging = single_setting(debuggingState, debuggingState),
  pdf = device_defaults("pdf.options"),
  postscript = device_defaults("ps.options"),
  vector_limit = single_setting(mem.maxVSize, mem.maxVSize),
  palette = single_setting(function() if (isNamespaceLoaded("grDevices")) grDevices::palette(), function(colours) {
    grDevices::palette(if (is.null(colours)) "default" else colours)
  })
)

read_settings <- function() {
  c(lapply(SETTINGS, function(kind) kind$read()), list(handlers = list(value = users_handlers())))
}

changed_names <- function(before, after) {
  if (!identical(before, after)) {
    Filter(function(name) !identical(before[[name]], after[[name]]), union(names(before), names(after)))
  }
}

note_prompt_state <- function() {
  list(
    settings = read_settings(),
    packages = loadedNamespaces(),
    command_line = commandArgs(),
    folder = getwd(),
    generator = RNGkind(),
    seed = globalenv()$.Random.seed,
    devices = list_devices(),
    device = current_device(),
    parameters = read_parameters(),
    sinks = sink.number(),
    connections = getAllConnections()
  )
}

restore_prompt_state <- function(before) {
  setTimeLimit()
  if (!identical(users_handlers(), before$settings$handlers$value)) {
    install_handlers(seen$ours, before$settings$handlers$value)
  }
  .Call(C_set_command_line, before$command_line)
  # One setting that can't go back must not keep the others from it.
  attempt <- function(step) {
    tryCatch(suppressWarnings(step), error = function(e) {
      message("Warning: a setting that the script changed has stayed: ", conditionMessage(e))
    })
  }
  attempt(finish_output(before))
  attempt(restore_device(before))
  attempt(restore_generator(before))
  if (isTRUE(dir.exists(before$folder))) {
    attempt(setwd(before$folder))
  }
  for (kind in names(SETTINGS)) {
    wanted <- before$settings[[kind]]
    changed <- changed_names(wanted, SETTINGS[[kind]]$read())
    if (kind == "options") {
      changed <- setdiff(changed, needed_by_packages(setdiff(changed, names(wanted)), before$packages))
    }
    for (name in changed) {
      attempt(SETTINGS[[kind]]$write(name, wanted[[name]]))
    }
  }
}

# Returns a stand-in for `loadNamespace()` or `attachNamespace()`, which adds what the package changes to the settings to go back to.
keeping_settings_of <- function(name) {
  stand_in <- function(...) {
    # R's own function is back in its place meanwhile, since pkgload takes its body apart as it loads.
    if (!is.null(script$before)) {
      overwrite(baseenv(), name, originals[[name]])
      on.exit(overwrite(baseenv(), name, stand_in))
    }
    if (!is.null(script$before) && !script$is_loading) {
      before <- read_settings()
      script$is_loading <- TRUE
      on.exit(end_loading(before), add = TRUE)
    }
    # Called by its name, the function has that name in an error's message.
    do.call(name, list(quote(...)), envir = list2env(mget(name, originals), parent = environment()))
  }
}

end_loading <- function(before) {
  script$is_loading <- FALSE
  after <- read_settings()
  for (kind in names(after)) {
    for (name in changed_names(before[[kind]], after[[kind]])) {
      script$before$settings[[kind]][name] <- list(after[[kind]][[name]])
    }
  }
}

# A package gives an option its default only if the script has not set it first, and may then fail if it is removed. So
# these are the options that start with the name of a newly loaded package, and are in the code that it runs as it loads.
needed_by_packages <- function(options, old_packages) {
  letters_of <- function(name) tolower(gsub("[._]", "", name))
  unlist(lapply(setdiff(loadedNamespaces(), old_packages), function(package) {
    own <- options[startsWith(letters_of(options), letters_of(package))]
    hooks <- if (length(own)) mget(c(".onLoad", ".onAttach"), asNamespace(package), ifnotfound = list(NULL))
    intersect(own, unlist(strsplit(as.character(unlist(lapply(hooks, deparse))), "[^[:alnum:]._]+")))
  }))
}

# Each Rscript draws other random numbers than the last, whatever seed that one set.
restore_generator <- function(before) {
  if (identical(globalenv()$.Random.seed, before$seed) && identical(RNGkind(), before$generator)) {
    return()
  }
  if (is.null(before$seed)) {
    do.call(RNGkind, as.list(before$generator))
    rm(".Random.seed", envir = globalenv())
  } else {
    assign(".Random.seed", before$seed, globalenv())
    set.seed(sample.int(.Machine$integer.max, 1L))
  }
}

list_devices <- function() if (isNamespaceLoaded("grDevices")) grDevices::dev.list()

current_device <- function() if (length(list_devices())) grDevices::dev.cur()

read_parameters <- function() {
  parameters <- if (length(list_devices()) && isNamespaceLoaded("graphics")) graphics::par(no.readonly = TRUE)
  parameters[setdiff(names(parameters), PLOT_STATE)]
}

# A script draws on the session's device, if that has one open.
restore_device <- function(before) {
  if (!isTRUE(before$device %in% list_devices())) {
    return()
  }
  if (current_device() != before$device) {
    grDevices::dev.set(before$device)
  }
  # Setting the layout resets the size of text, which so takes a second round.
  for (round in 1:2) {
    changed <- intersect(changed_names(before$parameters, read_parameters()), names(before$parameters))
    if (length(changed)) graphics::par(before$parameters[changed])
  }
}

# Rscript's exit would complete the script's files. Left open, a sink or a device would also take the next script's output.
finish_output <- function(before) {
  if (!sink.number("message") %in% before$connections) {
    sink(type = "message")
  }
  while (sink.number() > before$sinks) {
    sink()
  }
  for (device in setdiff(list_devices(), before$devices)) {
    try(grDevices::dev.off(device), silent = TRUE)
  }
  for (number in setdiff(getAllConnections(), before$connections)) {
    try(flush(getConnection(number)), silent = TRUE)
  }
}
