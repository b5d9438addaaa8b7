# shellcheck shell=sh disable=SC2154 # `put_k3s_images` follows put.sh, whose `stage` sets `staged`.
# The containerd inside k3s, which runs only while k3s does.

is_k3s() { grep -qs '"distribution": "k3s"' /var/lib/kubewright/member.json; }

k3s_containerd_runs() { [ -S /run/k3s/containerd/containerd.sock ] && systemctl -q is-active k3s k3s-agent; }

# With an OCI archive as input. If containerd is not there to take it, k3s imports it from this folder once it is.
put_k3s_images() {
  archive=/var/lib/rancher/k3s/agent/images/kubewright-$(date +%s)-$$.tar
  stage "$archive"
  trap 'rm -f "$staged"' EXIT
  dd of="$staged" bs=1M status=none
  if k3s_containerd_runs; then
    ! quietly k3s ctr -n k8s.io images import "$staged" || return 0
    if k3s ctr version >/dev/null 2>&1; then return 1; fi
  fi
  land "$archive" 600
}
