# shellcheck shell=sh
# Puts resources on a host and keeps its receipt.

home=/var/lib/kubewright
receipt=$home/receipt

begin() {
  umask 077
  exec 8>>/run/kubewright.busy
  umask 022
  flock --shared 8
  [ ! -s $receipt ] || return 0
  mkdir -p $home
  chmod 700 $home
  echo 'kubewright-receipt 1' >$receipt
}

# Runs a command and shows its output only if it fails. It also outlives a lost connection.
quietly() {
  output=$("$@" 2>&1) || {
    printf '%s\n' "$output" >&2
    return 1
  }
}

# note KIND NAME PART STATUS
note() { printf '\n%s\t%s\t%s\t%s\t.\n' "$@" >>$receipt; }

# note_generated PATH PART STATUS
note_generated() {
  sync "$1"
  digest=$(sha256sum <"$1")
  note generated "$1" "$2" "$3 ${digest%% *}"
}

commit_notes() { sync $receipt; }

discard() { [ $# = 0 ] || rm -f -- "$@"; }

# Sets `saved` to where the earlier state of KIND NAME is kept.
locate_saved() { saved=$home/replaced/$1/${2#/}.saved; }

# save KIND NAME: keeps what is there now, for `undo`.
save() {
  locate_saved "$@"
  case $1 in
  file | generated | binary) [ -e "$2" ] || [ -L "$2" ] || return 0 ;;
  tree) [ -d "$2" ] || return 0 ;;
  sysctl) [ -r "/proc/sys/$2" ] || return 0 ;;
  link) [ -e "/sys/class/net/$2" ] || return 0 ;;
  routes) { ip -4 route show proto "$2" && ip -6 route show proto "$2"; } 2>/dev/null | grep -q . || return 0 ;;
  image) has_own_image "$2" || return 0 ;;
  setting) mkdir -p "${saved%/*}" && remember_setting "$2" && return ;;
  chains) command -v nft >/dev/null || return 0 ;;
  *) return 0 ;;
  esac
  mkdir -p "${saved%/*}"
  case $1 in
  tree) { readlink -f "$2" && ls -A "$2"; } >"$saved" ;;
  sysctl) cat "/proc/sys/$2" >"$saved" ;;
  link | routes | image) : >"$saved" ;;
  chains) list_chains >"$saved" ;;
  *) cp -a "$2" "$saved" ;;
  esac
  [ -L "$saved" ] || sync "$saved"
}

# Prints `table FAMILY TABLE` for each nftables table, after `chain FAMILY TABLE CHAIN` for each of its chains.
list_chains() {
  nft list chains | while read -r kind first second _; do
    case $kind in table) table="$first $second" ;; chain) echo "chain $table $first" ;; esac
  done
  nft list tables
}

make_folder() {
  [ ! -d "${1:-/}" ] || return 0
  make_folder "${1%/*}"
  note folder "$1" - made
  mkdir -p "$1"
}

# Sets `staged` to a new file beside PATH. The dot keeps it from the kubelet and from systemd.
stage() {
  make_folder "${1%/*}"
  staged=${1%/*}/.${1##*/}.kubewright
  (umask 077 && : >"$staged")
}

# land PATH MODE
land() {
  chmod "$2" "$staged"
  sync "$staged"
  mv -f -T "$staged" "$1"
  # SELinux labels a file by the name that it was made under.
  [ ! -e /sys/fs/selinux/enforce ] || restorecon "$1" 2>/dev/null || :
}

# put_file PATH MODE TEXT
put_file() {
  stage "$1"
  printf %s "$3" >"$staged"
  land "$1" "$2"
}

# put_binary PATH SIZE DIGEST, with the binary next in the input
put_binary() {
  stage "$1"
  if ! dd of="$staged" bs=1M count="$2" iflag=fullblock,count_bytes status=none ||
    [ "$(stat -c %s "$staged")" != "$2" ]; then
    rm -f "$staged"
    echo "$1 did not arrive whole" >&2
    return 1
  fi
  land "$1" 755
  mkdir -p $home/sums
  echo "$3" >"$home/sums/${1##*/}-$(stat -c %s-%.9Z "$1")"
}

# put_unit NAME start|restart
put_unit() {
  if [ "$(systemctl is-enabled -- "$1" 2>/dev/null)" = masked ]; then systemctl -q unmask -- "$1"; fi
  systemctl -q enable -- "$1"
  systemctl -q reset-failed -- "$1" 2>/dev/null || :
  # A unit that waits to be restarted by systemd would make `start` wait too.
  if systemctl -q is-active -- "$1"; then verb=$2; else verb=restart; fi
  systemctl "$verb" -- "$1" 2>/dev/null && return
  echo "$1 does not start. Its last log lines:" >&2
  journalctl -q --no-pager -o cat -n 15 -u "$1" >&2
  return 1
}

put_sysctl() { printf '%s\n' "$2" >"/proc/sys/$1"; }

put_route() { ip route replace "$1" via "$2"; }
