# shellcheck shell=sh
# Reads and changes the settings of LXC containers on a Proxmox VE machine. Follows sections.sh.

containers() {
  [ -d /etc/pve/lxc ] || { echo "it has no /etc/pve/lxc, so it runs no Proxmox VE" >&2 && return 1; }
  for config in /etc/pve/lxc/*.conf; do
    id=${config##*/} && id=${id%.conf}
    show "config $id" "$config"
    show "started $id" "/var/lib/lxc/$id/config"
    show "added $id" "/etc/pve/kubewright/$id.added"
    show "modules $id" "/etc/modules-load.d/kubewright-$id.conf"
  done
}

# write PATH TEXT: no text removes the file.
write() {
  [ -n "$2" ] || { rm -f "$1" && return; }
  mkdir -p "${1%/*}"
  printf '%s\n' "$2" >"$1.new"
  mv -f "$1.new" "$1"
}

# rewrite ID OLD NEW: replaces a container's settings, unless someone has changed them since they were read.
rewrite() {
  [ "$(tr -d ' \n' <"/etc/pve/lxc/$1.conf")" = "$(printf %s "$2" | tr -d ' \n')" ] ||
    { echo "container $1 has just been changed" >&2 && return 1; }
  [ "$2" = "$3" ] || write "/etc/pve/lxc/$1.conf" "$3"
}

# configure ID OLD NEW ADDED MODULES. The record comes first, and is in /etc/pve so that it follows a migration.
configure() {
  write "/etc/pve/kubewright/$1.added" "$4"
  rewrite "$1" "$2" "$3"
  # shellcheck disable=SC2086 # A list of words.
  modprobe -a $5
  write "/etc/modules-load.d/kubewright-$1.conf" "$5"
}

# release ID OLD NEW
release() {
  rewrite "$@"
  rm -f "/etc/modules-load.d/kubewright-$1.conf" "/etc/pve/kubewright/$1.added"
  rmdir /etc/pve/kubewright 2>/dev/null || :
}
