# shellcheck shell=sh
# Reports on a host's resources. Changes nothing. Starting a program costs more than what it does here, so each one is
# asked about all things of its kind at once.

title() { printf '\n@@ probe %s %s\n' "$1" "$2"; }

# probe KIND NAME...: prints each thing's state, or only its title if it is absent. Of two like titles, the last counts.
probe() {
  kind=$1
  shift
  for name; do
    shift
    title "$kind" "$name"
    case $kind in
    file | generated | binary) [ ! -f "$name" ] || set -- "$@" "$name" ;;
    sysctl)
      [ ! -r "/proc/sys/$name" ] || set -- "$@" "$name"
      [ ! -w "/proc/sys/$name" ] || printf '\n@@ writable %s\n' "$name"
      ;;
    unit) set -- "$@" "$name" ;;
    module) ! has_module "$name" || echo loaded ;;
    package) ! has_package "$name" || echo installed ;;
    setting) setting "$name" ;;
    rule) ! has_rule "$name" || echo added ;;
    esac
  done
  [ $# = 0 ] || "probe_$kind" "$@"
}

# The texts follow in one section, each after its path. Both end with a NUL.
probe_file() {
  listing=$(stat -L -c '%a %u %s %n' -- "$@")
  set --
  while read -r mode owner size path; do
    title file "$path"
    echo "$mode $owner"
    [ "$size" -gt 1048576 ] || set -- "$@" "$path"
  done <<LISTING
$listing
LISTING
  printf '\n@@ texts\n'
  grep -aHZz '' -- /dev/null "$@" | base64 -w0
}

probe_generated() {
  listing=$(sha256sum -- "$@")
  printf '%s\n' "$listing" | while read -r digest path; do title generated "$path" && echo "$digest"; done
}

# Hashing every binary on every run is slow, so digests are kept by size and time of last change.
probe_binary() {
  listing=$(stat -c '%s-%.9Z %n' -- "$@")
  printf '%s\n' "$listing" | while read -r stamp path; do
    title binary "$path"
    sum=/var/lib/kubewright/sums/${path##*/}-$stamp
    if [ ! -x "$path" ]; then
      echo "not executable"
    elif [ -s "$sum" ] && read -r digest <"$sum"; then
      echo "$digest"
    else
      sha256sum <"$path"
    fi
  done
}

probe_sysctl() {
  (cd /proc/sys && grep -H '' -- "$@") | while IFS= read -r line; do
    title sysctl "${line%%:*}"
    printf '%s\n' "${line#*:}"
  done
}

# systemctl answers in the order in which it is asked, with an empty line between units.
probe_unit() {
  listing=$(systemctl show --property=UnitFileState,ActiveState,NRestarts,MainPID -- "$@")
  printf '%s\n' "$listing" | for unit; do
    title unit "$unit"
    restarts=0 process=0
    while read -r line && [ -n "$line" ]; do
      case $line in NRestarts=*) restarts=${line#*=} ;; MainPID=*) process=${line#*=} ;; *) echo "$line" ;; esac
    done
    [ "$restarts" = 0 ] || [ "$process" = 0 ] || has_lasted "$process" || echo unsteady
  done
}

# has_lasted PID: whether it has run for five seconds. A unit that keeps dying is active for a moment each time.
has_lasted() {
  sed 's/.*) //' "/proc/$1/stat" /proc/self/stat 2>/dev/null | cut -d' ' -f20 |
    { read -r started && read -r now && [ $((now - started)) -ge 500 ]; }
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
  { cut -s -f1,2 $receipt | sort -u && echo end; } | while read -r next item; do
    if [ "${1-}" != "$next" ]; then
      [ $# = 0 ] || probe "$@"
      set -- "$next"
    fi
    set -- "$@" "$item"
  done
}
