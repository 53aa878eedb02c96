# shellcheck shell=bash
# Installs programs from conda-forge, and keeps them from one run to the next.
tools="${XDG_CACHE_HOME:-$HOME/.cache}/arf-ci"

# Usage: conda_install NAME PACKAGE...
conda_install() {
  local prefix="$tools/$1"
  shift
  [ "$(cat "$prefix/.packages" 2>/dev/null)" = "$*" ] && return
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >/dev/null
  echo "$*" >"$prefix/.packages"
}
