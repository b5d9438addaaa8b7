# shellcheck shell=sh
# Reports what a host is. Follows sections.sh, and changes nothing.

newline='
'

# copy TITLE FILE: as `show`, for a short file. Starting a program costs more than anything else here.
copy() {
  section "$1"
  [ ! -f "$2" ] || while IFS= read -r line || [ -n "$line" ]; do printf '%s\n' "$line"; done <"$2"
}

# holds FILE PATTERN: whether it exists, and has a line that matches.
holds() { [ -f "$1" ] && grep -qE "$2" "$1"; }

# flag NAME COMMAND...
flag() {
  name=$1
  shift
  if "$@" >/dev/null 2>&1; then echo "$name"; fi
}

# A run that was killed may have left a script behind that is still at work.
await_earlier_runs() {
  [ -e /run/kubewright.busy ] || return 0
  ! flock -n /run/kubewright.busy true || return 0
  # An upload whose link was lost would wait for hours, and is safe to end.
  for process in /proc/[0-9]*; do
    read -r name 2>/dev/null <"$process/comm" || continue
    case $name in dd | ctr | docker) ;; *) continue ;; esac
    if [ "$(readlink "$process/fd/8")" = /run/kubewright.busy ]; then kill "${process#/proc/}" 2>/dev/null || :; fi
  done
  flock -w 100 /run/kubewright.busy true || {
    echo "a command from an earlier run is still changing this host" >&2
    echo "hint: wait for it, or end the processes that hold /run/kubewright.busy" >&2
    return 1
  }
}

facts() {
  section time
  date +%s
  section missing
  for command in base64 flock ip sha256sum ss systemctl timeout; do command -v $command >/dev/null || echo $command; done
  section system
  uname -nrm
  copy memory /proc/meminfo
  copy status /proc/self/status
  section disk
  table=$(df -Pk /var/lib) || :
  printf '%s\n' "${table##*"$newline"}"
  section links
  ip -j address show || :
  section routes4
  ip -j -4 route show || :
  section routes6
  ip -j -6 route show 2>/dev/null || :
  section listening
  ss -Hltn 2>/dev/null || :
  section advertised
  grep -sl '[12]' /proc/sys/net/ipv6/conf/*/accept_ra || :
  copy controllers /sys/fs/cgroup/cgroup.controllers
  copy cgroups /proc/cgroups
  copy users /proc/self/uid_map
  operating_system

  section flags
  flag systemd test -d /run/systemd/system
  flag resolved grep -q '^nameserver 127\.0\.0\.53' /etc/resolv.conf
  flag ipvs eval '[ -e /proc/net/ip_vs ] || can_load ip_vs'
  flag etcd-started test -e /var/lib/kubewright/etcd-started
  section foreign
  for path in /etc/kubernetes/kubelet.conf /etc/kubernetes/manifests/* /var/lib/etcd/member \
    /usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf /etc/systemd/system/kubelet.service.d/10-kubeadm.conf \
    /var/lib/rancher/k3s/agent /var/lib/rancher/k3s/server /var/lib/rancher/rke2/agent /var/lib/k0s/pki; do
    [ ! -e "$path" ] || echo "$path"
  done

  copy member /var/lib/kubewright/member.json
  section pods
  [ ! -d /etc/kubernetes ] || grep -hs '^ *image: ' /etc/kubernetes/manifests/kube-apiserver.yaml /etc/kubernetes/manifests/etcd.yaml || :
}
