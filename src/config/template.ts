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
# "off", "on", or "format" to have Air format the code too.
reprex = "off"

[editor]
# "emacs" or "vi".
mode = "emacs"
# Close brackets and quotes, and indent.
auto_match = true
# Hint at the rest of a line from "all" of the history, from the commands of this folder ("cwd"), or "none".
auto_suggestions = "all"

[editor.key_map]
alt-hyphen = " <- "
alt-p = " |> "

[completion]
max_height = 10

[prompt]
# The placeholders are {version}, {cwd}, {cwd_short}, {shell}, {status} and {duration}.
format = "{status}R {version}> "
continuation = "+  "
# What {status} shows after an error.
status.symbol.error = "✗ "

[colors.r]
# A name, { Fixed = 99 } or { Rgb = [0, 255, 128] }.
comment = "DarkGray"
string = "Green"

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
