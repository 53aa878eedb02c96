# Running a script as Rscript would, in a session that goes on afterwards. `src/script.rs` has the rest.

# The running script's path and exit status, and what to put back at its end.
script <- NULL
# Any value of `options(error)` keeps a non-interactive R from halting at an error that skips our handler.
KEEP_GOING <- quote(base::invisible())

begin_script <- function(request) {
  if (!l10n_info()$`UTF-8`) request <- untranslated(request)
  script <<- list(path = request$path, status = 0L, command_line = commandArgs(), folder = getwd())
  given <- if (length(request$args)) c("--args", request$args)
  .Call(C_set_command_line, c(commandArgs()[1L], "--no-echo", "--no-restore", paste0("--file=", request$path), given))
  # A client on another machine has a folder that may not exist here.
  if (isTRUE(dir.exists(request$folder))) setwd(request$folder)
  if (is.null(getOption("error"))) options(error = KEEP_GOING)
  for (name in c("quit", "q")) replace_function("base", name, quit_script)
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
  for (name in c("quit", "q")) overwrite(baseenv(), name, originals[[name]])
  if (identical(getOption("error"), KEEP_GOING)) options(error = NULL)
  .Call(C_set_command_line, ended$command_line)
  if (isTRUE(dir.exists(ended$folder))) setwd(ended$folder)
  ended$status
}
