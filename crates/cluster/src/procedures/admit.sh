# shellcheck shell=sh

# put_kubelet_certificate LINK PEM: the kubelet renews its certificate by moving this link.
put_kubelet_certificate() {
  first=${1%-current.pem}-first.pem
  put_file "$first" 600 "$2"
  ln -sfn "$first" "$1"
}
