# shellcheck shell=sh disable=SC2154 # Follows put.sh, whose `stage` sets `staged`.

# account_kubeconfig PATH ACCOUNT SERVER: the controller manager fills in the token once it runs.
account_kubeconfig() {
  polls=0
  until token=$(k3s kubectl --kubeconfig /etc/rancher/k3s/k3s.yaml --cache-dir=/dev/null -n kube-system \
    get secret "$2" -o 'jsonpath={.data.token}') && [ -n "$token" ]; do
    polls=$((polls + 1))
    [ $polls -lt 120 ] || { echo "the Secret kube-system/$2 does not get its token" >&2 && return 1; }
    sleep 1
  done
  stage "$1"
  cat >"$staged" <<END
apiVersion: v1
kind: Config
clusters:
  - name: default
    cluster:
      server: $3
      certificate-authority-data: $(base64 -w0 /var/lib/rancher/k3s/server/tls/server-ca.crt)
users: [{name: default, user: {token: $(printf %s "$token" | base64 -d)}}]
contexts: [{name: default, context: {cluster: default, user: default}}]
current-context: default
END
  land "$1" 600
}
