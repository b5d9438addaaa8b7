# shellcheck shell=sh
# Reports what a host has of either distribution. Follows facts.sh.

show_files() { for path; do show "$path" "$path"; done; }

list_present() {
  section present
  for path; do
    if [ -d "$path" ] || [ -s "$path" ]; then echo "$path"; fi
  done
}

k3s_version() {
  section k3s
  [ ! -x /usr/local/bin/k3s ] || /usr/local/bin/k3s --version 2>/dev/null || :
}
