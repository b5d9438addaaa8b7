#!/bin/sh
# host.sh FUNCTION ARGUMENT...: the baseline's work on one host, which already has the programs.
set -eu
export KUBECONFIG=/etc/kubernetes/admin.conf
token=abcdef.0123456789abcdef
certificate_key=$(printf %064d 1)
# The lab's kernel has no configuration for kubeadm to read.
checks=--ignore-preflight-errors=SystemVerification
# shellcheck source=/dev/null
. /etc/stock.env
: "${control_plane:?}" "${workers?}" "${endpoint:?}" "${version:?}"
: "${pause:?}" "${etcd:?}" "${coredns:?}" "${keepalived:?}" "${haproxy:?}"

# prepare ADDRESS, with the images as input
prepare() {
  mkdir -p /etc/containerd /etc/cni/net.d /etc/kubernetes/manifests
  cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$pause"
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/opt/cni/bin"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
SystemdCgroup = true
END
  cat >/etc/systemd/system/containerd.service <<END
[Service]
Type=notify
ExecStart=/usr/local/bin/containerd
Delegate=yes
KillMode=process
END
  cat >/etc/systemd/system/kubelet.service <<'END'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=/usr/local/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
  --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml \
  $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
Restart=always
RestartSec=1
[Install]
WantedBy=multi-user.target
END
  cat >/etc/cni/net.d/10-bridge.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "10.244.${1##*.}.0/24"}}]}
END
  echo 1 >/proc/sys/net/ipv4/ip_forward
  for other in $control_plane $workers; do
    [ "$other" = "$1" ] || route "$other"
  done
  systemctl -q enable kubelet
  systemctl start containerd
  import
  case " $control_plane :$endpoint" in *" $1 "*:8443) share_address "$1" ;; esac
}

route() { ip route replace "10.244.${1##*.}.0/24" via "$1"; }

import() { ctr -n k8s.io images import - >/dev/null; }

share_address() {
  cat >/etc/keepalived.conf <<END
vrrp_instance api {
  interface eth0
  version 3
  virtual_router_id 51
  priority $((200 - ${1##*.}))
  advert_int 0.5
  virtual_ipaddress {
    ${endpoint%:*}
  }
}
END
  cat >/etc/haproxy.conf <<END
global
  maxconn 4000
listen api
  mode tcp
  bind :8443
  timeout connect 1s
  timeout client 1h
  timeout server 1h
  option redispatch
  option httpchk GET /readyz
  default-server check check-ssl verify none inter 500ms rise 1 fall 2
$(for server in $control_plane; do echo "  server $server $server:6443"; done)
END
  static_pod keepalived "$keepalived" '-n, -l, -f'
  static_pod haproxy "$haproxy" -f
}

# static_pod PROGRAM IMAGE FLAGS
static_pod() {
  cat >"/etc/kubernetes/manifests/$1.yaml" <<END
apiVersion: v1
kind: Pod
metadata: {name: $1, namespace: kube-system}
spec:
  hostNetwork: true
  volumes: [{name: config, hostPath: {path: /etc/$1.conf}}]
  containers:
    - name: $1
      image: $2
      command: [$1, $3, /etc/$1.conf]
      securityContext: {runAsUser: 0, capabilities: {add: [NET_ADMIN, NET_RAW, NET_BROADCAST]}}
      volumeMounts: [{name: config, mountPath: /etc/$1.conf}]
END
}

init() {
  cat >/etc/kubeadm.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens: [{token: $token}]
certificateKey: "$certificate_key"
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v$version
controlPlaneEndpoint: $endpoint
etcd: {local: {imageTag: ${etcd##*:}}}
dns: {imageTag: ${coredns##*:}}
controllerManager: {extraArgs: [{name: allocate-node-cidrs, value: "false"}]}
networking: {podSubnet: 10.244.0.0/16}
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
conntrack: {maxPerCore: 0}
END
  kubeadm init --config /etc/kubeadm.yaml --upload-certs --skip-phases addon/coredns $checks
}

# The lab's CoreDNS may be too old for two lines of kubeadm's Corefile.
dns() {
  kubeadm init phase addon coredns --config /etc/kubeadm.yaml --print-manifest | sed '/^ *disable /d' |
    kubectl create -f -
}

join() { kubeadm join "$endpoint" --token $token --discovery-token-unsafe-skip-ca-verification $checks "$@"; }

join_control_plane() { join --control-plane --certificate-key "$certificate_key"; }

# The lab has one etcd and one CoreDNS for all versions, so neither side of the benchmark touches them.
upgrade() {
  kubeadm upgrade "$@" --etcd-upgrade=false --certificate-renewal=false --skip-phases addon/coredns $checks
}

# node_at ADDRESS
node_at() { kubectl get nodes -o wide | awk -v address="$1" '$6 == address { print $1 }'; }

drain() { kubectl drain --ignore-daemonsets --delete-emptydir-data --force "$(node_at "$1")"; }

uncordon() { kubectl uncordon "$(node_at "$1")"; }

await_proxies() { kubectl -n kube-system rollout status daemonset/kube-proxy; }

"$@"
