# shellcheck shell=sh disable=SC2154 # Follows put.sh, which sets `saved`.
# Settings of the operating system that live in files which others own, and rules of ufw.

# setting NAME: prints its value.
setting() {
  case $1 in
  swap) if grep -q '^/' /proc/swaps || lists_swap /etc/fstab; then echo on; else echo off; fi ;;
  time-zone) readlink /etc/localtime | sed 's|.*/zoneinfo/||' ;;
  selinux)
    if grep -qs 1 /sys/fs/selinux/enforce || grep -qsiE '^\s*SELINUX="?enforcing' /etc/selinux/config; then
      echo enforcing
    else
      echo permissive
    fi
    ;;
  esac
}

# remember_setting NAME: keeps what `undo_setting` needs.
remember_setting() {
  case $1 in
  time-zone) [ ! -e /etc/localtime ] || cp -a -T /etc/localtime "$saved" ;;
  selinux) cat /sys/fs/selinux/enforce >"$saved" ;;
  esac
}

# put_setting NAME VALUE
put_setting() {
  case $1 in
  swap) edit /etc/fstab without_swap && systemctl daemon-reload && swapoff -a ;;
  time-zone)
    [ -f "/usr/share/zoneinfo/$2" ] || { echo "there is no time zone $2" >&2 && return 1; }
    ln -sfn "../usr/share/zoneinfo/$2" /etc/localtime && name_time_zone
    ;;
  selinux) edit /etc/selinux/config permissive && echo 0 >/sys/fs/selinux/enforce ;;
  esac
}

undo_setting() {
  case $1 in
  swap)
    edit /etc/fstab as_it_was
    systemctl daemon-reload
    systemctl -q restart --no-block swap.target 2>/dev/null || :
    ;;
  time-zone) undo_file /etc/localtime && name_time_zone ;;
  selinux)
    edit /etc/selinux/config as_it_was
    if grep -qs 1 "$saved" && [ -e /sys/fs/selinux/enforce ]; then echo 1 >/sys/fs/selinux/enforce; fi
    ;;
  esac
}

# edit FILE FILTER...: passes a file through a filter, and keeps its mode, owner and label. A link is followed.
edit() {
  [ -f "$1" ] || return 0
  edited=$(readlink -f "$1")
  shift
  # The FAT of a boot partition has none of those.
  cp -a "$edited" "$edited.kubewright" 2>/dev/null || cp "$edited" "$edited.kubewright" || return
  "$@" <"$edited" >"$edited.kubewright" && sync "$edited.kubewright" && mv -f "$edited.kubewright" "$edited"
}

swap_entry='^[[:space:]]*[^#[:space:]][^[:space:]]*[[:space:]]+[^[:space:]]+[[:space:]]+swap([[:space:]]|$)'
lists_swap() { grep -qsE "$swap_entry" "$1"; }

# A line that is put out of use is kept behind a mark.
without_swap() { sed -E "/$swap_entry/ s/^/#kubewright# /"; }
permissive() { sed -E 's/^\s*SELINUX="?enforcing.*/#kubewright# &\nSELINUX=permissive/I'; }
as_it_was() { sed -E '/^#kubewright# \s*SELINUX=/I { N; s/\nSELINUX=permissive$//; T; }; s/^#kubewright# //'; }

# Older releases of Debian say it twice.
name_time_zone() { [ ! -f /etc/timezone ] || { setting time-zone | grep . || echo Etc/UTC; } >/etc/timezone; }

# The firmware reads only the first line, so the flags go there, and out of any other line.
cgroup_flags='cgroup_enable=cpuset cgroup_memory=1 cgroup_enable=memory'
with_flags() { sed -E "1 { s/\s*\$//; / $cgroup_flags\$/! s/\$/ $cgroup_flags/; }; 1! { /^(\s*cgroup_\S+)*\s*\$/d; }"; }
without_flags() { sed "1 s/ $cgroup_flags\b//"; }

# has_rule RULE. Asking ufw is slow, so it is asked once.
has_rule() {
  [ -n "${rules+asked}" ] || rules=$(ufw show added 2>/dev/null | sed "s/ comment '.*//")
  printf '%s\n' "$rules" | grep -qxF "ufw $1"
}

# ufw takes its own lock.
# shellcheck disable=SC2086 # A rule is a list of words.
put_rule() { quietly ufw $1 comment kubewright; }

# shellcheck disable=SC2086 # A rule is a list of words.
undo_rule() {
  command -v ufw >/dev/null || return 0
  case $1 in route*) quietly ufw route delete ${1#route } ;; *) quietly ufw delete $1 ;; esac
}

# reload UNIT: has it read its settings again, if it runs.
reload() {
  systemctl -q is-active -- "$1" || return 0
  # firewalld's unit only sends a signal, and does not wait.
  if [ "$1" = firewalld ]; then quietly firewall-cmd --reload; else systemctl reload -- "$1"; fi
}

# foresee KIND NAME VALUE: says why that can't be put in place.
foresee() {
  printf '\n@@ %s %s\n' "$1" "$2"
  case $1 in
  package) foresee_package "$2" "$3" ;;
  module) modprobe --dry-run "$2" >/dev/null 2>&1 || echo "its kernel has no such module" ;;
  setting)
    case $2 in
    time-zone) [ ! -d /usr/share/zoneinfo ] || [ -f "/usr/share/zoneinfo/$3" ] || echo "it knows no $3" ;;
    swap) foresee_swap </proc/meminfo ;;
    esac
    ;;
  sysctl)
    if [ -e "/proc/sys/$2" ]; then
      [ -w "/proc/sys/$2" ] || echo "it is read-only, as in a container"
    elif [ "$3" = present ]; then
      echo "its kernel has no such setting"
    fi
    ;;
  esac
}

# With /proc/meminfo as input.
foresee_swap() {
  lacking=0
  while read -r field kib _; do
    case $field in
    SwapTotal:) lacking=$((lacking + kib)) ;;
    SwapFree: | MemAvailable:) lacking=$((lacking - kib)) ;;
    esac
  done
  [ $lacking -le 0 ] || echo "what is swapped out does not fit in its memory"
}
