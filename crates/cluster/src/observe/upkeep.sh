# shellcheck shell=sh
# Reports on a host's certificates, backups and restores. Follows facts.sh, and changes nothing.

upkeep() {
  section certificates
  pki=/etc/kubernetes/pki server=/var/lib/rancher/k3s/server/tls agent=/var/lib/rancher/k3s/agent
  [ ! -d /etc/kubernetes ] && [ ! -d /var/lib/rancher ] || sed -s -n -e 1F -e '/-BEGIN CERTIFICATE/,/-END CERTIFICATE/p' -e 's/^ *client-certificate-data: /data /p' \
    $pki/ca.crt $pki/front-proxy-ca.crt $pki/etcd/ca.crt \
    $pki/apiserver.crt $pki/apiserver-etcd-client.crt $pki/apiserver-kubelet-client.crt $pki/front-proxy-client.crt \
    $pki/etcd/server.crt $pki/etcd/peer.crt $pki/etcd/healthcheck-client.crt \
    /etc/kubernetes/admin.conf /etc/kubernetes/super-admin.conf \
    /etc/kubernetes/controller-manager.conf /etc/kubernetes/scheduler.conf \
    /var/lib/kubelet/pki/kubelet-client-current.pem /var/lib/kubelet/pki/kubelet.crt \
    $server/server-ca.crt $server/client-ca.crt $server/etcd/server-ca.crt \
    $server/client-admin.crt $server/client-auth-proxy.crt $server/client-controller.crt $server/client-scheduler.crt \
    $server/client-kube-apiserver.crt $server/serving-kube-apiserver.crt \
    $server/etcd/client.crt $server/etcd/server-client.crt $server/etcd/peer-server-client.crt \
    $agent/client-kubelet.crt $agent/serving-kubelet.crt $agent/client-k3s-controller.crt 2>/dev/null || :
  section upkeep
  own=/var/lib/kubewright
  [ ! -d $own ] || stat -c '%Y %n' $own/renewing $own/etcd-started $own/backups/*.tar 2>/dev/null || :
  show restore $own/restore.json
  section set-aside
  for folder in /var/lib/etcd/before-restore-*/member /var/lib/rancher/k3s/server/db/before-restore-*/etcd; do
    [ ! -d "$folder" ] || echo "${folder%/*}"
  done
}
