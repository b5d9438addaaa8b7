# shellcheck shell=sh disable=SC2154 # The test sets `period`.
# Signs a control-plane host's certificates anew, its kubelet's too, to last for only so long.
set -e
sed "s/^kind: ClusterConfiguration/&\ncertificateValidityPeriod: $period/" /etc/kubernetes/kubeadm.yaml >/run/short.yaml
kubeadm certs renew all --config /run/short.yaml
kubeadm kubeconfig user --config /run/short.yaml --client-name "system:node:$(hostname)" --org system:nodes \
  --validity-period "$period" >/run/short.conf
for field in certificate key; do
  sed -n "s/.*client-$field-data: //p" /run/short.conf | base64 -d
done >/var/lib/kubelet/pki/kubelet-client-current.pem
