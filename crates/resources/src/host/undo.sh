# shellcheck shell=sh disable=SC2154 # Follows put.sh, which sets `home` and `saved`.
# Takes resources off a host. Each step can be repeated.

# undo KIND NAME
undo() {
  locate_saved "$@"
  case $1 in
  unit) undo_unit_of_host "$2" ;;
  containers) undo_containers ;;
  datapath) undo_datapath "$2" ;;
  pod) stop_pod "$2" ;;
  image) undo_image "$2" ;;
  file | generated | binary) undo_file "$2" ;;
  tree) undo_tree "$2" ;;
  chains) undo_chains "$2" ;;
  path) rm -rf --one-file-system -- "$2" ;;
  network) undo_network "$2" ;;
  routes) [ -e "$saved" ] || for family in -4 -6; do ip $family route flush proto "$2" 2>/dev/null || :; done ;;
  address) ip -o address show to "$2" | while read -r _ link _ address _; do ip address del "$address" dev "$link"; done ;;
  route) ip route del "$2" 2>/dev/null || : ;;
  link) [ -e "$saved" ] || undo_links "$2" ;;
  sysctl) [ ! -f "$saved" ] || cat "$saved" 2>/dev/null >"/proc/sys/$2" || : ;;
  setting) undo_setting "$2" ;;
  flags) edit "$2" without_flags ;;
  rule) undo_rule "$2" ;;
  reload) reload "$2" ;;
  package) undo_package "$2" ;;
  folder) rmdir "$2" 2>/dev/null || : ;;
  esac
  note "$1" "$2" - gone
  rm -f "$saved"
}

undo_unit() {
  systemctl -q disable --no-reload -- "$1" 2>/dev/null || :
  systemctl -q stop -- "$1" 2>/dev/null || ! systemctl -q is-active -- "$1"
  systemctl -q reset-failed -- "$1" 2>/dev/null || :
}

undo_file() {
  rm -f "${1%/*}/.${1##*/}.kubewright"
  if [ -e "$saved" ] || [ -L "$saved" ]; then cp -a --remove-destination -T "$saved" "$1"; else rm -f "$1"; fi
}

# Spares what was in the folder before, and never deletes through a mount: it may be someone's volume.
undo_tree() {
  [ -d "$1" ] || return 0
  tree=$(readlink -f "$1")
  # A link that has been made or moved since may lead to anything.
  if [ -L "$1" ] && [ "$(head -n 1 "$saved" 2>/dev/null)" != "$tree" ]; then return; fi
  for entry in "$tree"/* "$tree"/.[!.]*; do
    [ -e "$entry" ] || [ -L "$entry" ] || continue
    if grep -qsxF -- "${entry##*/}" "$saved"; then continue; fi
    cut -d' ' -f2 /proc/self/mounts | sort -r | while read -r point; do
      case $point in "$entry" | "$entry"/*) umount -l "$(printf %b "$point")" ;; esac
    done
    rm -rf --one-file-system -- "$entry"
  done
  [ -e "$saved" ] || rmdir "$1" 2>/dev/null || :
}

undo_links() {
  # shellcheck disable=SC2231 # The name is a pattern.
  for link in /sys/class/net/$1; do
    for port in "$link"/brif/veth*; do ip link delete "${port##*/}" 2>/dev/null || :; done
    ip link delete "${link##*/}" 2>/dev/null || :
  done
}

undo_network() {
  case $1 in *:*) family=-6 ;; *) family=-4 ;; esac
  ip $family route flush root "$1" 2>/dev/null || :
  ip $family address flush to "$1" 2>/dev/null || :
}

undo_chains() {
  for tool in iptables-nft ip6tables-nft iptables-legacy ip6tables-legacy; do
    command -v "$tool-save" >/dev/null || continue
    rules=$("$tool-save" 2>/dev/null) || continue
    case $rules in *":$1"*) ;; *) continue ;; esac
    printf '%s\n' "$rules" | sed -n \
      -e '/^\*/p' \
      -e "/^:$1/ { s/^:\([^ ]*\).*/-X \1/; H; s/^-X/-F/p; }" \
      -e "/^-A $1/d" \
      -e "/ -[jg] $1/ s/^-A/-D/p" \
      -e "/ --comment \"\{0,1\}${1%-}:/ s/^-A/-D/p" \
      -e '/^COMMIT/ { x; p; s/.*//; x; p; }' | "$tool-restore" --noflush
  done
  [ -f "$saved" ] || return 0
  # iptables leaves behind the tables and built-in chains that it made for those.
  list_chains | grep -vxF -f "$saved" | while read -r kind family table chain; do
    case $family/$table in ip*/filter | ip*/nat | ip*/mangle | ip*/raw) ;; *) continue ;; esac
    case $chain in '' | INPUT | OUTPUT | FORWARD | PREROUTING | POSTROUTING) ;; *) continue ;; esac
    nft list "$kind" "$family" "$table" ${chain:+"$chain"} 2>/dev/null |
      grep -qvE '^\s*(#|table |chain |type .* policy accept;|\}|$)' || nft delete "$kind" "$family" "$table" ${chain:+"$chain"}
  done
}

forget_everything() {
  systemctl daemon-reload
  release_runtime
  rm -rf "$home"
}
