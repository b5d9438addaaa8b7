# shellcheck shell=sh
# Written by Kubewright. A k3s server that starts without its data makes a second, empty cluster. This stops that.

db=/var/lib/rancher/k3s/server/db

if [ -e $db/etcd/tombstone ]; then
  echo "this server has been removed from etcd, and does not start again" >&2
  exit 1
fi
[ -d $db/etcd/member/wal ] || [ -s $db/state.db ] || [ -e /etc/rancher/k3s/config.yaml.d/kubewright-first-start.yaml ] || {
  echo "this server's data in $db is gone, and it does not start without; see \`kubewright status\`" >&2
  exit 1
}
