/** What `arf config init` writes. Every value in it is the default. */
export const template = `# arf's configuration. Check it with \`arf config check\`.

[ipc.eval]
# The functions and operators that silent evaluation may call, such as "mean", "stats::median" or "$".
allowed_functions = []

[history]
# "persistent", "volatile" (in memory only), or { dir = "~/somewhere" }.
mode = "persistent"

[startup]
# "auto" (rig's default R, or else the one on PATH), "rig", or { path = "/opt/R/4.4.2" }.
r_source = "auto"
show_banner = true

[editor]
# "emacs" or "vi".
mode = "emacs"

[prompt]
format = "{status}R {version}> "
continuation = "+  "
# What {status} shows after an error.
status.symbol.error = "✗ "

[r]
# Keep options(width) at the terminal's width.
auto_width = true

[experimental]
# Files in the working folder that name a version of R. The first that matches an installed R wins.
r_source_overrides = [
  # { type = "version-file", file = ".r-version" },
  # { type = "toml-key", file = "rproject.toml", key = "project.r_version" },
]
`
