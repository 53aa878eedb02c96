# Running a script as Rscript would, in a session that goes on afterwards. `src/script.rs` has the order of the steps.

# The running script: an environment with its path, its exit status, and what to put back at its end.
script <- NULL

# Returns the code to parse.
begin_script <- function(request) {
  if (!l10n_info()$`UTF-8`) {
    request <- untranslated(request)
  }
  if (!is.null(request$bytes)) {
    text <<- as_code(request$bytes)
  }
  script <<- list2env(list(
    path = request$path,
    pid = Sys.getpid(),
    locale = Sys.getlocale("LC_CTYPE"),
    # It is "running", then "quitting" once `quit()` has been called, and "leaving" while `.Last` and the finalizers run.
    phase = "running",
    status = 0L,
    runs_last = TRUE,
    is_loading = FALSE,
    sessions_last = globalenv()$.Last,
    before = note_prompt_state()
  ))
  note_source(request$path, text)
  given <- if (length(request$args)) c("--args", request$args)
  .Call(C_set_command_line, c(commandArgs()[1L], "--no-echo", "--no-restore", paste0("--file=", request$path), given))
  # A client on another machine has a folder that may not exist here.
  if (isTRUE(dir.exists(request$folder))) {
    setwd(request$folder)
  }
  # These are the options that R sets otherwise when it is not interactive.
  options(echo = FALSE, keep.source = FALSE, showErrorCalls = TRUE)
  forget_earlier_conditions()
  replacements <- script_functions()
  for (name in names(replacements)) {
    replace_function("base", name, replacements[[name]])
  }
  text
}

# The functions of base that differ while a script runs.
script_functions <- function() {
  list(
    quit = quit_script,
    q = quit_script,
    reg.finalizer = register_finalizer,
    file = with_check(file, before_opening),
    loadNamespace = keeping_settings_of("loadNamespace"),
    attachNamespace = keeping_settings_of("attachNamespace")
  )
}

with_check <- function(open, check) {
  body(open) <- call("{", as.call(list(check, quote(description))), body(open))
  open
}

before_opening <- function(description) {
  if (is.null(script)) {
    return()
  }
  if (identical(description, "stdin") || identical(description, "/dev/stdin")) {
    connect_stdin()
  }
  opener <- sys.function(sys.parent(2L))
  if (identical(opener, source) || identical(opener, parse)) note_sourced_file(description)
}

# A script may judge itself by `warnings()` or `geterrmessage()`, which must not tell of earlier code.
forget_earlier_conditions <- function() {
  for (name in TRACES) {
    if (exists(name, baseenv(), inherits = FALSE)) overwrite(baseenv(), name, NULL)
  }
  .Internal(seterrmessage(""))
}

# Runs before each top-level expression. Returns a list with the expression to run in its place, if there is one.
begin_script_expression <- function(number) {
  if (isTRUE(getOption("echo"))) {
    echo_lines(last_line_of(number - 1L), last_line_of(number))
  }
  if (isTRUE(getOption("keep.source"))) {
    return(list(with_source()[[number]]))
  }
  # Rscript parses an expression just before it runs it, and the locale at that time gives the strings their encoding.
  locale <- Sys.getlocale("LC_CTYPE")
  if (locale != script$locale) {
    script$locale <- locale
    script$parsed_again <- suppressWarnings(parse(text = text, keep.source = FALSE))
  }
  if (!is.null(script$parsed_again)) list(script$parsed_again[[number]])
}

# The script's expressions with source references. Those that run have none, since code could tell: `identical()` and
# every hash see them.
with_source <- function() {
  if (is.null(script$with_source)) {
    source_file <<- srcfilecopy(script$path, split_lines(text))
    script$with_source <- suppressWarnings(parse(text = text, srcfile = source_file, keep.source = TRUE))
  }
  script$with_source
}

split_lines <- function(text) `Encoding<-`(strsplit(text, "\n", fixed = TRUE, useBytes = TRUE)[[1L]], "unknown")

# A matrix with the first and the last line of each top-level expression in its two rows.
script_spans <- function() {
  if (is.null(script$spans)) {
    script$spans <- vapply(attr(with_source(), "srcref"), function(at) as.integer(at)[7:8], integer(2L))
  }
  script$spans
}

last_line_of <- function(number) if (number > 0L) script_spans()[2L, number] else 0L

# Rscript echoes each line as it reads it, and past any sink: see `Rstd_ReadConsole()` in R's `src/unix/sys-std.c`.
echo_lines <- function(after, through) {
  spans <- script_spans()
  for (line in after + seq_len(through - after)) {
    prompt <- getOption(if (any(spans[1L, ] < line & spans[2L, ] >= line)) "continue" else "prompt")
    cat(
      prompt,
      if (line <= length(source_file$lines)) source_file$lines[line],
      "\n",
      sep = "",
      file = getConnection(1L)
    )
  }
}

# The script has run to its end, where Rscript prompts once more.
echo_end <- function() {
  if (isTRUE(getOption("echo"))) echo_lines(last_line_of(ncol(script_spans())), length(source_file$lines) + 1L)
}

# Whether the script has set `options(error)`. The session's own handler doesn't count, since it was not chosen to let a script pass.
handles_own_errors <- function() {
  !is.null(script) &&
    !is.null(getOption("error")) &&
    !identical(getOption("error"), script$before$settings$options[["error"]])
}

# With a handler of errors, Rscript drops the rest of the line that failed and goes on. Returns how many expressions are
# then behind it, or NULL if the error ends the script.
skip_failed_line <- function(begun) {
  if (script$phase != "running" || !handles_own_errors()) {
    return(NULL)
  }
  sum(script_spans()[1L, ] <= last_line_of(begun))
}

# It sets global handlers, so it must be called with none on the stack.
restore_session <- function() {
  before <- script$before
  if (is.null(before)) {
    return()
  }
  script$before <- NULL
  for (name in names(script_functions())) {
    overwrite(baseenv(), name, originals[[name]])
  }
  restore_last()
  restore_prompt_state(before)
}

# Returns the script's exit status.
end_script <- function() {
  on.exit(script <<- NULL)
  script$status
}
