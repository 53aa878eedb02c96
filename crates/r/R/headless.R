# R with no terminal and no screen.

set_up_headless <- function() {
  options(
    pager = print_files,
    help_type = "text",
    browser = function(url) cat(url, "\n", sep = ""),
    editor = function(...) stop("there is no editor in this session", call. = FALSE),
    device = open_default_device,
    menu.graphics = FALSE
  )
  adapt_package("grDevices", list(dev.control = control_device))
}
