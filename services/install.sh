# Sourced by the servers' run scripts, to get a program that is missing.
# shellcheck shell=bash

fail() {
  echo "$0: $*" >&2
  exit 1
}

cache=${XDG_CACHE_HOME:-$HOME/.cache}/streamminer

# fetch_once NAME COMMAND...
# Makes $cache/NAME with a command, which is given a folder to fill. Each try has a folder of its
# own, and a link made in one step publishes the first to finish, so an interrupted or simultaneous
# start leaves nothing half done.
fetch_once() (
  target=$cache/$1
  shift
  [[ ! -d $target ]] || exit 0
  mkdir -p "$cache" && folder=$(mktemp -d "$target.XXXXXX") || exit
  trap '[[ $target -ef $folder ]] || rm -rf "$folder"' EXIT
  "$@" "$folder" >&2 || exit
  ln -sn "$(basename "$folder")" "$target" 2>/dev/null || [[ -d $target ]] ||
    fail "$target is a broken link; delete it and start again"
)

# install_program WHAT APT_PACKAGE BREW_FORMULA
# Installs only as root with apt. Anyone else is given the command, so nothing runs sudo unasked.
install_program() {
  local what=$1 package=$2 formula=$3
  if command -v apt-get >/dev/null; then
    ((EUID == 0)) || fail "$what is missing; install it with: sudo apt-get install $package"
    echo "Installing $what ($package)" >&2
    # apt fails, rather than waits, when another server's script is using it.
    DEBIAN_FRONTEND=noninteractive flock /var/lib/apt sh -c \
      "apt-get update -qq; apt-get install -qq --no-install-recommends $package" >/dev/null ||
      fail "could not install $what; see: apt-get install $package"
  elif [[ $OSTYPE == darwin* ]]; then
    fail "$what is missing; install it with: brew install $formula"
  else
    fail "$what is missing; install it with your system's package manager and put it on PATH"
  fi
}
