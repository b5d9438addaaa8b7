# shellcheck shell=sh
# Divides a report on a host into the sections that `Sections` reads.

# section TITLE
section() { printf '\n@@ %s\n' "$1"; }

# show TITLE FILE
show() {
  section "$1"
  [ ! -f "$2" ] || cat "$2"
}
