# shellcheck shell=sh
# kubeadm's phases, each safe to repeat. Every call has a configuration, or kubeadm would ask the internet.

config=/etc/kubernetes/kubeadm.yaml

phase() { quietly kubeadm init phase "$@" --config $config; }

# with_configuration CLUSTER_CONFIGURATION PHASE...: keeps only the host's own document from the file.
with_configuration() {
  other=$(mktemp /run/kubewright.XXXXXX)
  { sed '/^---$/q' $config && printf %s "$1"; } >"$other"
  shift
  kubeadm init phase "$@" --config "$other" && status=0 || status=$?
  rm -f "$other"
  return "$status"
}

# certificates LEAF...: kubeadm keeps the pairs that exist, and stops at half of one.
certificates() {
  for leaf; do
    leaf=/etc/kubernetes/pki/$leaf
    { [ -s "$leaf.crt" ] && [ -s "$leaf.key" ]; } || rm -f "$leaf.crt" "$leaf.key"
  done
  phase certs all
}

# server_names NOTE NAMES CLUSTER_CONFIGURATION: remakes the API server's certificate, if it has one. The new pair is
# made elsewhere first, as a running server reads these files whenever they change.
server_names() {
  pki=/etc/kubernetes/pki
  if [ -e $pki/apiserver.crt ]; then
    fresh=$(mktemp -d /run/kubewright.XXXXXX)
    ln -s $pki/ca.crt $pki/ca.key "$fresh"
    quietly with_configuration "$3
certificatesDir: $fresh" certs apiserver
    put_file $pki/apiserver.key 600 "$(cat "$fresh/apiserver.key")
"
    put_file $pki/apiserver.crt 644 "$(cat "$fresh/apiserver.crt")
"
    rm -r "$fresh"
  fi
  put_file "$1" 644 "$2"
}

kubeconfigs() {
  for name; do [ -s "/etc/kubernetes/$name.conf" ] || phase kubeconfig "$name"; done
}

# user_kubeconfig PATH USER SERVER: nothing renews it, so it is made to last as long as the authority.
# shellcheck disable=SC2154 # `stage` sets `staged`.
user_kubeconfig() {
  text=$(kubeadm kubeconfig user --client-name "$2" --validity-period 87600h --config $config)
  stage "$1"
  printf '%s\n' "$text" | sed "s|^\( *server:\).*|\1 $3|" >"$staged"
  land "$1" 600
}

# etcd CLUSTER_CONFIGURATION [FOLDER]: a founder starts only where its FOLDER is.
etcd() {
  [ $# = 1 ] || (umask 077 && mkdir -p "$2")
  quietly with_configuration "$1" etcd local
}

control_plane() {
  # The kubelet would make this for the pods to mount, where `reset` would not know of it.
  make_folder /etc/ssl/certs
  phase control-plane "$1"
}

# What `kubeadm join` and `kubeadm upgrade` read, and the rights that kubelets renew their certificates by.
configuration() {
  phase upload-config all
  phase bootstrap-token --skip-token-print
}

# addon WORKLOAD PHASE...: a workload that already runs is restarted, to read its configuration again.
addon() {
  workload=$1
  shift
  existed=$(admin get --ignore-not-found -o name "$workload")
  "$@"
  [ -z "$existed" ] || quietly admin rollout restart "$workload"
}

admin() { kubectl --kubeconfig /etc/kubernetes/super-admin.conf --cache-dir=/dev/null -n kube-system "$@"; }

# The phase itself would pass over a misspelt key.
kube_proxy() {
  quietly kubeadm config validate --config $config || {
    echo "hint: correct network.kubeProxy.config or kubelet.config" >&2
    return 1
  }
  addon daemonset/kube-proxy phase addon kube-proxy
}

# Creates only what is missing: kubeadm itself would replace any Corefile that resembles its own.
create_coredns() {
  folder=$(mktemp -d /run/kubewright.XXXXXX)
  with_configuration "$1" addon coredns --print-manifest >"$folder/objects.yaml"
  # Probed every ten seconds, a new pod would stay out of service for most of them.
  cat >"$folder/kustomization.yaml" <<'END'
resources: [objects.yaml]
patches:
  - target: {kind: Deployment}
    patch: '[{"op": "add", "path": "/spec/template/spec/containers/0/readinessProbe/periodSeconds", "value": 1}]'
  - {target: {kind: Deployment}, path: placement.json}
END
  printf %s "$2" >"$folder/placement.json"
  objects=$(admin kustomize "$folder")
  rm -r "$folder"
  printf '%s\n' "$objects" | admin create --validate=false -f - ||
    printf '%s\n' "$objects" | admin get -o name -f -
}

# Where the cluster file has never placed CoreDNS, its placement is left to others, such as an autoscaler.
update_coredns() {
  create_coredns "$1" "$3"
  [ -n "$existed" ] || return 0
  quietly admin set image deployment/coredns "coredns=$2"
  placed=$(admin get deployment/coredns -o 'jsonpath={.metadata.labels.kubewright/placed}')
  case $4$placed in *true*) quietly admin patch deployment/coredns --type json --patch "$3" ;; esac
}

# coredns CLUSTER_CONFIGURATION IMAGE PLACEMENT_PATCH IS_PLACED
coredns() { addon deployment/coredns update_coredns "$@"; }
