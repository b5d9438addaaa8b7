# shellcheck shell=sh
# Takes out what programs in pods have put in the way of packets. Follows undo.sh.

undo_datapath() {
  case $1 in
  calico) undo_calico ;;
  cilium) undo_cilium ;;
  k3s) undo_k3s ;;
  kube-proxy-iptables) undo_proxy_chains ;;
  kube-proxy-ipvs) undo_ipvs ;;
  kube-proxy-nftables) for family in ip ip6; do nft delete table $family kube-proxy 2>/dev/null || :; done ;;
  esac
}

# The rules and sets of k3s's network policies. The host may have no ipset, and k3s's own is still there.
undo_k3s() (
  PATH=$PATH:/var/lib/rancher/k3s/data/current/bin
  for tool in iptables ip6tables; do
    rules=$($tool-save -t filter 2>/dev/null | sed -n '/^-A [A-Z]* .*--comment "KUBE-ROUTER / s/^-A/-D/p')
    [ -z "$rules" ] || printf '*filter\n%s\nCOMMIT\n' "$rules" | $tool-restore --noflush
  done
  undo_chains KUBE-
  undo_sets '\(inet6:\)\{0,1\}\(KUBE-\|kube-router-\)'
)

# Spares the kubelet's chains. The iptables and IPVS modes share some, so a kube-proxy that runs writes its own again.
undo_proxy_chains() {
  for tool in iptables-nft ip6tables-nft iptables-legacy ip6tables-legacy; do "$tool-save" 2>/dev/null || :; done |
    grep -q '^:KUBE-SERVICES ' || return 0
  for prefix in S EXT FW FORWARD IPVS LOAD NODE POSTROUTING PROXY MARK-MASQ; do undo_chains "KUBE-$prefix"; done
  stop_pod kube-proxy
}

undo_ipvs() {
  ip link delete kube-ipvs0 2>/dev/null || :
  ipvsadm --clear 2>/dev/null || :
  undo_proxy_chains
  undo_sets KUBE-
}

undo_sets() {
  for name in $(ipset list -name 2>/dev/null | grep "^$1"); do ipset destroy "$name" 2>/dev/null || :; done
}

# Of all three data planes. A set can go only after the rules that use it.
undo_calico() {
  undo_chains cali-
  undo_sets 'cali[46]'
  for table in 'ip calico' 'ip6 calico' 'arp calico-arp'; do nft "delete table $table" 2>/dev/null || :; done
  undo_filters cali
  # Newer releases attach by pinned links, which tc does not show. Left without their maps, they drop every packet.
  rm -rf /sys/fs/bpf/tcx /sys/fs/bpf/ctlb
}

# Detaches the programs whose names start with this from every link.
undo_filters() {
  for link in /sys/class/net/*; do
    for side in ingress egress; do
      tc filter show dev "${link##*/}" $side 2>/dev/null | sed -n "s/.* pref \([0-9]*\) bpf .* $1.*/\1/p" | sort -u |
        while read -r priority; do tc filter delete dev "${link##*/}" $side pref "$priority" || :; done
    done
  done
}

# Cilium's programs drop every packet once their maps are gone, so they are detached before anything else goes.
undo_cilium() {
  undo_filters cil_
  for link in /sys/class/net/*; do
    ip -details link show dev "${link##*/}" 2>/dev/null | grep -q 'prog/xdp.* name cil_' || continue
    for mode in xdpdrv xdpgeneric; do ip link set dev "${link##*/}" $mode off 2>/dev/null || :; done
  done
  # A program that is attached by a pinned link goes with the pin.
  rm -rf /sys/fs/bpf/cilium
  undo_chains CILIUM_
  undo_chains OLD_CILIUM_
  for family in -4 -6; do undo_cilium_routing $family; done
  undo_links 'lxc_health'
  undo_links 'lxc????????????'
  undo_links 'cilium_*'
  rm -f /sys/fs/bpf/tc/globals/cilium_*
  undo_sets cilium_
  # It hides other networks' configurations by renaming them.
  for file in /etc/cni/net.d/*.cilium_bak; do [ ! -e "$file" ] || mv "$file" "${file%.cilium_bak}"; done
}

# undo_cilium_routing -4|-6
undo_cilium_routing() {
  for table in 2004 2005; do
    while ip "$1" rule del table $table 2>/dev/null; do :; done
    ip "$1" route flush table $table 2>/dev/null || :
  done
  # Cilium moves the rule for the host's own addresses. Without one, the host answers nobody.
  ip "$1" rule show pref 100 2>/dev/null | grep -q 'from all lookup local' || return 0
  ip "$1" rule show pref 0 | grep -q 'lookup local' || ip "$1" rule add pref 0 table local protocol kernel
  ip "$1" rule del pref 100 table local
}
