# R beside a person: their prompt, their terminal's width, and what a restart carries over. Each helper that the owner calls
# returns a list, which evaluates to itself.

is_console <- FALSE

set_up_console <- function() {
  is_console <<- TRUE
  watch_new_screens()
  guard_pager()
  send_prompt_state()
}

# R's default prompts are left out, since the console has its own.
send_prompt_state <- function() {
  chosen <- function(option, default) if (getOption(option) != default) as_utf8(getOption(option))
  .Call(
    C_send_prompt_state,
    list(cwd = as_utf8(as.character(getwd())), prompt = chosen("prompt", "> "), continuation = chosen("continue", "+ "))
  )
}

# The command runs as R's child, so that it has R's working folder and environment.
run_in_shell <- function(request) {
  list(
    status = suppressWarnings(
      if (.Platform$OS.type == "windows") {
        shell(request$command)
      } else {
        system2(request$shell, c("-c", shQuote(request$command)))
      }
    )
  )
}

# vscode-R notes R's pid once, and takes the session to have ended when that process does.
reattach_editor <- function() {
  tools <- if (is_console && "tools:vscode" %in% search()) as.environment("tools:vscode")
  state <- tools$.vsc
  if (!is.environment(state) || !is.function(tools$.vsc.attach)) {
    return()
  }
  state$pid <- Sys.getpid()
  if (is.character(state$dir_session)) {
    dir.create(state$dir_session, showWarnings = FALSE, recursive = TRUE)
  }
  try(tools$.vsc.attach(), silent = TRUE)
}

set_width <- function(request) options(width = request$width)

change_folder <- function(request) {
  setwd(request$path)
  list(cwd = as_utf8(getwd()))
}

# What a restart carries over: the working folder, and what the person has done to the environment.
describe_carry_over <- function(request) {
  changed <- changed_variables()
  values <- lapply(changed, function(name) Filter(Negate(is.na), Sys.getenv(name, NA)))
  # The temp folder goes with this R.
  cwd <- Filter(function(path) !startsWith(path, normalizePath(tempdir(), "/")), getwd())
  list(cwd = as_utf8(as.character(cwd)), names = changed, values = values)
}
