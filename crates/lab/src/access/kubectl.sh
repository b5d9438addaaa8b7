#!/bin/sh
# kubectl, after fetching the lab's kubeconfig if there is none, or if the cluster file or a host's
# certificate authority has changed since.
lab=${0%/bin/kubectl}

stale() {
  [ ! -s "$KUBECONFIG" ] || [ -n "$(find "$lab/cluster.yaml" "$lab"/hosts/*/upper/etc/kubernetes/pki/ca.crt \
    "$lab"/hosts/*/var/lib/rancher/k3s/server/tls/server-ca.crt -cnewer "$KUBECONFIG" 2>/dev/null)" ]
}

if [ "${KUBECONFIG-}" = "$lab/kubeconfig" ] && stale; then
  fresh=$(mktemp "$KUBECONFIG.XXXXXX") || exit
  if problem=$("$lab/bin/kubewright" kubeconfig 2>&1 </dev/null >"$fresh"); then
    mv "$fresh" "$KUBECONFIG"
  else
    rm "$fresh"
    printf 'warning: could not fetch the kubeconfig of the lab:\n%s\n' "$problem" >&2
  fi
fi

KUBECACHEDIR=$lab/kubectl-cache KUBERC=off exec "$lab/artifacts/kubectl" "$@"
