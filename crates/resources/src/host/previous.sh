# shellcheck shell=sh disable=SC2154 # Follows put.sh, which sets `home` and `staged`.
# Keeps a running host's files for the length of its turn, so that a change can be rolled back.

previous=$home/previous

# keep_previous PATH
keep_previous() {
  mkdir -p "$previous${1%/*}"
  if [ -e "$1" ]; then cp -p "$1" "$previous$1"; else : >"$previous$1.absent"; fi
}

# put_previous PATH: does nothing for a file that this turn has not changed.
put_previous() {
  if [ -e "$previous$1" ]; then
    stage "$1"
    cat "$previous$1" >"$staged"
    land "$1" "$(stat -c %a "$previous$1")"
  elif [ -e "$previous$1.absent" ]; then
    rm -f "$1" "${1%/*}/.retired/${1##*/}"
  fi
}

forget_previous() { rm -rf "$previous"; }
