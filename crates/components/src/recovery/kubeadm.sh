# shellcheck shell=sh disable=SC2034,SC2154 # The files that this one is joined with share its variables.
# What backups, restores and renewals do in kubeadm's own way.

data=/var/lib/etcd
database=member/snap/db
holdings=member
control_plane="kube-apiserver kube-controller-manager kube-scheduler etcd"

# Runtimes differ in how they run a command in a container.
etcdctl() {
  keys=/etc/kubernetes/pki/etcd
  nsenter --target "$etcd" --mount --root --wd /usr/local/bin/etcdctl --endpoints "$endpoint" --cacert $keys/ca.crt \
    --cert $keys/healthcheck-client.crt --key $keys/healthcheck-client.key "$@"
}

# save_snapshot FOLDER
save_snapshot() {
  etcd=
  # Users' pods may run an etcd too, but on data of their own.
  for process in $(grep -slx etcd /proc/[0-9]*/comm || :); do
    process=${process%/comm}
    # shellcheck disable=SC3013 # Every sh that systemd hosts have knows -ef.
    [ ! "$process/root$data/$database" -ef $data/$database ] || etcd=${process#/proc/}
  done
  [ -n "$etcd" ] || { echo "etcd does not run" >&2 && return 1; }
  endpoint=$(sed -n 's/^ *- --advertise-client-urls=//p' /etc/kubernetes/manifests/etcd.yaml)
  # A member that is cut off would give old data without a word. Unlike a health check, a read passes under an alarm.
  hushed etcdctl get health
  hushed etcdctl snapshot save $data/member/kubewright.db
  mv $data/member/kubewright.db "$1/snapshot.db"
  check_snapshot "$1/snapshot.db"
}

# A kubelet that has not reached the API since its start holds on to a pod whose manifest is gone.
stop_control_plane() {
  [ ! -e /etc/systemd/system/kubelet.service ] || systemctl stop kubelet
  for pod in $control_plane; do rm -f "/etc/kubernetes/manifests/$pod.yaml" "/etc/kubernetes/manifests/.retired/$pod.yaml"; done
  [ ! -d /etc/kubernetes/manifests ] || sync /etc/kubernetes/manifests
  for pod in $control_plane; do stop_pod "$pod"; done
}

# place_data FOLDER
place_data() {
  mv -T "$1/member" $data/member
  rmdir "$1"
}

# renew_files ROLE: etcd and the API server read their own certificates anew by themselves, so members meet again.
renew_files() {
  rm -f /var/lib/kubelet/pki/kubelet.crt /var/lib/kubelet/pki/kubelet.key
  [ "$1" = worker ] || quietly kubeadm certs renew all --config /etc/kubernetes/kubeadm.yaml
}

# restart_renewed ROLE: a kubelet that has just started holds back no pod for its earlier deaths.
restart_renewed() {
  systemctl stop kubelet
  trap 'systemctl start kubelet' EXIT
  [ "$1" = worker ] || for pod in $control_plane; do stop_pod "$pod"; done
  trap - EXIT
  systemctl start kubelet
}
