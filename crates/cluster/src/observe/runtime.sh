# shellcheck shell=sh
# Reports on the container runtimes that are installed. Follows facts.sh, and changes nothing.

runtime_facts() {
  section runtimes
  for command in containerd crio dockerd podman; do ! command -v $command >/dev/null || echo $command; done
  section cni-containers
  for namespace in /run/netns/cni-*; do [ ! -e "$namespace" ] || { echo "$namespace" && break; }; done
  if command -v dockerd >/dev/null || command -v containerd >/dev/null || command -v podman >/dev/null; then
    [ -e /var/lib/kubewright/receipt ] || iptables-save -t nat 2>/dev/null | grep -E -m 1 '^:CNI-[0-9a-f]{24} ' || :
  fi
  section crio
  ! command -v crio >/dev/null || crio --version 2>/dev/null | head -n 1
  # Asking a Docker that is stopped would start it.
  command -v dockerd >/dev/null && systemctl -q is-active docker || return 0
  section docker-registries
  timeout 20 docker --host unix:///var/run/docker.sock info --format '{{json .RegistryConfig}}' 2>/dev/null || :
  section docker-containers
  timeout 20 docker --host unix:///var/run/docker.sock ps --all --format '{{.Names}}' 2>/dev/null | grep -v ^k8s_ || :
}
