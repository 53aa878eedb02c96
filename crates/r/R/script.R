# Running a script as Rscript would, in a session that goes on afterwards. `src/script.rs` has the rest.

# The running script's path and exit status, and what to put back at its end.
script <- NULL
# Any value of `options(error)` keeps a non-interactive R from halting at an error that skips our handler.
KEEP_GOING <- quote(base::invisible())

begin_script <- function(request) {
  if (!l10n_info()$`UTF-8`) request <- untranslated(request)
  script <<- list(path = request$path, status = 0L, command_line = commandArgs(), folder = getwd(), devices = list_devices(), sinks = sink.number(), connections = getAllConnections())
  given <- if (length(request$args)) c("--args", request$args)
  .Call(C_set_command_line, c(commandArgs()[1L], "--no-echo", "--no-restore", paste0("--file=", request$path), given))
  # A client on another machine has a folder that may not exist here.
  if (isTRUE(dir.exists(request$folder))) setwd(request$folder)
  if (is.null(getOption("error"))) options(error = KEEP_GOING)
  for (name in c("quit", "q")) replace_function("base", name, quit_script)
  replace_function("base", "file", without_stdin(file))
}

list_devices <- function() if (isNamespaceLoaded("grDevices")) grDevices::dev.list()

# The session's stdin is not the caller's, and reading it would quietly give nothing.
without_stdin <- function(open) {
  check <- quote(if (identical(description, "stdin")) stop("a script that runs in a session has no stdin; pass it a file", call. = FALSE))
  body(open) <- call("{", check, body(open))
  open
}

# Rscript's exit would complete the script's files. Left open, a sink or a device would also take the next script's output.
finish_output <- function(ended) {
  if (!sink.number("message") %in% ended$connections) sink(type = "message")
  while (sink.number() > ended$sinks) sink()
  for (device in setdiff(list_devices(), ended$devices)) try(grDevices::dev.off(device), silent = TRUE)
  for (number in setdiff(getAllConnections(), ended$connections)) try(flush(getConnection(number)), silent = TRUE)
}

quit_script <- function(save = "default", status = 0, runLast = TRUE) {
  if (is.null(script)) return(originals$quit(save, status, runLast))
  status <- suppressWarnings(as.integer(status)[1L])
  script$status <<- if (is.na(status)) 0L else status
  notify("end_of_script")
  invokeRestart("abort")
}

end_script <- function() {
  if (is.null(script)) return(NULL)
  ended <- script
  script <<- NULL
  finish_output(ended)
  for (name in c("quit", "q", "file")) overwrite(baseenv(), name, originals[[name]])
  if (identical(getOption("error"), KEEP_GOING)) options(error = NULL)
  .Call(C_set_command_line, ended$command_line)
  if (isTRUE(dir.exists(ended$folder))) setwd(ended$folder)
  ended$status
}
