# shellcheck shell=sh
# Reports on a host's resources. Changes nothing.

# probe KIND NAME: prints a thing's state, or only the title if it is absent.
probe() {
  printf '\n@@ probe %s %s\n' "$1" "$2"
  case $1 in
  file) [ ! -f "$2" ] || { stat -L -c '%a %u' "$2" && head -c 1048576 "$2" | base64 -w0; } ;;
  generated) [ ! -f "$2" ] || sha256sum <"$2" ;;
  binary)
    [ -f "$2" ] || return 0
    # Hashing every binary on every run is slow, so digests are kept by size and time of last change.
    sum=/var/lib/kubewright/sums/${2##*/}-$(stat -c %s-%.9Z "$2")
    if [ ! -x "$2" ]; then
      echo "not executable"
    elif [ -s "$sum" ] && read -r digest <"$sum"; then
      echo "$digest"
    else
      sha256sum <"$2"
    fi
    ;;
  unit) systemctl show --property=UnitFileState,ActiveState -- "$2" ;;
  sysctl) [ ! -r "/proc/sys/$2" ] || cat "/proc/sys/$2" ;;
  module) ! has_module "$2" || echo loaded ;;
  package) ! has_package "$2" || echo installed ;;
  setting) setting "$2" ;;
  rule) ! has_rule "$2" || echo added ;;
  esac
}

# A module that is built in may have no folder in /sys/module.
has_module() {
  case $1 in
  overlay) grep -qw overlay /proc/filesystems ;;
  br_netfilter) [ -d /proc/sys/net/bridge ] ;;
  *) [ -d "/sys/module/$1" ] || grep -qs "/$(echo "$1" | tr _ .)\.ko" "/lib/modules/$(uname -r)/modules.builtin" ;;
  esac
}

observe() {
  printf '\n@@ gateways\n'
  ip -4 route show || :
  ip -6 route show 2>/dev/null || :
  receipt=/var/lib/kubewright/receipt
  [ -f $receipt ] || return 0
  printf '\n@@ receipt\n'
  cat $receipt
  printf '\n@@ images\n'
  list_images 2>/dev/null || echo unknown
  cut -s -f1,2 $receipt | sort -u | while read -r kind name; do probe "$kind" "$name"; done
}
