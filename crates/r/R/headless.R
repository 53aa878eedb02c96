# R with no terminal and no screen.

set_up_headless <- function() {
  options(
    pager = print_files,
    help_type = "text",
    browser = show_address,
    editor = function(...) stop("there is no editor in this session", call. = FALSE),
    device = open_default_device,
    menu.graphics = FALSE
  )
  adapt_package("grDevices", list(dev.control = control_device))
  when_loaded("utils", print_help_as_text)
}
