# shellcheck shell=sh
# Follows put.sh.

# share_leases OLD NEW: the new configuration of the bridge must not give out an address that a pod still has.
share_leases() {
  [ "$1" != "$2" ] || return 0
  mkdir -p "$1" "${2%/*}"
  ln -sfnT "$1" "$2"
}
