# shellcheck shell=sh
# Prints what helps to find a fault. Changes nothing, and reads no file of keys. Follows sections.sh.

# Each line of a file gets a mark, so that none can pass for a title.
report() {
  section "$1"
  shift
  { timeout 30 "$@" 2>&1 </dev/null || :; } | tail -c 2000000 | sed 's/^/|/'
}

# support UNIT...
support() {
  report system.txt sh -xc 'uname -a; cat /etc/os-release; date -u; uptime; free -m; df -h /var/lib /run; timedatectl'
  report processes.txt ps -eo pid,ppid,pcpu,rss,stat,lstart,comm
  report units.txt systemctl --no-pager --plain list-units --all --type=service,timer
  report network/addresses.txt sh -xc 'ip -d address; ip neighbour; ip rule; ip -4 route show table all; ip -6 route show table all'
  report network/sockets.txt ss -lntup
  report network/resolv.conf cat /etc/resolv.conf
  report network/iptables.txt sh -xc 'iptables-save; ip6tables-save'
  report network/nftables.txt nft list ruleset
  report journal/kernel.log journalctl -q --no-pager -o short-iso -n 1000 -k
  for unit in "$@" kubewright-containerd crio docker kubewright-cri-dockerd kubewright-backup; do
    [ -z "$(journalctl -q -n 1 -u "$unit")" ] ||
      report "journal/$unit.log" journalctl -q --no-pager -o short-iso -n 3000 -u "$unit"
  done

  for file in /var/lib/kubewright/member.json /var/lib/kubewright/restore.json /etc/kubernetes/kubeadm.yaml \
    /etc/kubernetes/manifests/*.yaml /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env \
    /etc/cni/net.d/*.conf /etc/cni/net.d/*.conflist /etc/rancher/k3s/config.yaml \
    /var/lib/rancher/k3s/agent/pod-manifests/*.yaml /var/lib/rancher/k3s/agent/containerd/containerd.log; do
    [ ! -f "$file" ] || report "files$file" cat "$file"
  done
  # Without the registries' logins.
  for file in /etc/containerd/config.toml /etc/kubewright-containerd/config.toml; do
    [ ! -f "$file" ] || report "files$file" grep -vE '^\s*(auth|password|identitytoken) *=' "$file"
  done
  report receipt.txt cut -s -f1-3 /var/lib/kubewright/receipt

  # Only the cluster's own pods. What users' pods print is theirs.
  for namespace in kube-system kube-flannel calico-system tigera-operator metallb-system; do
    for log in /var/log/pods/"$namespace"_*/*/*.log; do
      [ ! -f "$log" ] || report "pods/${log#/var/log/pods/}" tail -n 1500 "$log"
    done
  done
}
