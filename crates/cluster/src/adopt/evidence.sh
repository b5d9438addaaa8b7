# shellcheck shell=sh
# Reports how a Kubernetes that someone else set up runs on a host. Changes nothing. Follows sections.sh.

show_files() {
  for path; do
    [ -f "$path" ] || continue
    section "$path"
    head -c 262144 "$path"
  done
}

# evidence FILE...
evidence() {
  show_files "$@" /etc/kubernetes/manifests/* /etc/kubernetes/pki/apiserver.crt /etc/default/kubelet /etc/cni/net.d/*
  show_files /etc/rancher/k3s/config.yaml /etc/rancher/k3s/config.yaml.d/* /etc/rancher/k3s/registries.yaml
  show_files /var/lib/rancher/k3s/server/token /var/lib/rancher/k3s/server/agent-token
  section encryption
  keys=$(sed -n 's/^ *- *--encryption-provider-config=//p' /etc/kubernetes/manifests/kube-apiserver.yaml 2>/dev/null) || :
  [ ! -f "$keys" ] || cat "$keys"
  section marks
  for path in /etc/kubernetes/kubelet.env /etc/systemd/system/noswap.service /usr/local/bin/k3s-install.sh \
    /usr/local/bin/k3s-uninstall.sh /usr/local/bin/k3s-agent-uninstall.sh; do
    [ ! -e $path ] || echo $path
  done
  for unit in kubelet k3s k3s-agent k3s-node keepalived haproxy; do
    systemctl -q is-active $unit || continue
    section "unit $unit"
    systemctl cat --no-pager $unit
    show_files "/etc/systemd/system/$unit.service.env"
  done

  process=$(systemctl show --value --property=MainPID kubelet)
  [ "${process:-0}" != 0 ] || return 0
  section "kubelet arguments"
  tr '\0' '\n' <"/proc/$process/cmdline"
  section "kubelet configuration"
  configuration=$(tr '\0' '\n' <"/proc/$process/cmdline" | sed -n 's/^--config=//p' | tail -n 1)
  [ ! -f "$configuration" ] || cat "$configuration"
}
