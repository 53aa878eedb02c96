# R with no terminal and no screen.

set_up_headless <- function() {
  options(
    pager = print_files,
    help_type = "text",
    browser = show_address,
    editor = skip_editing,
    device = open_default_device,
    menu.graphics = FALSE,
    demo.ask = FALSE,
    example.ask = FALSE,
    # Without a terminal, pak would print each frame of its spinner on a line of its own.
    pkg.show_progress = FALSE
  )
  adapt_package("grDevices", list(dev.control = control_device))
  skip_data_editor()
  when_loaded("utils", print_help_as_text)
  when_loaded("utils", ask_only_once)
}

# `select.list(multiple = TRUE)` catches every error of its prompt and asks again (R's `src/library/utils/R/widgets.R`), so
# it would loop for ever if no one answers. This version of it lets the error through.
ask_only_once <- function() {
  select <- asNamespace("utils")$select.list
  environment(select) <- list2env(list(tryCatch = function(expr, ...) expr), parent = environment(select))
  replace_function("utils", "select.list", select)
}
