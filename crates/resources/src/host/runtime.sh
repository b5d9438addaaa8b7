# shellcheck shell=sh disable=SC2154 # What changes a host follows put.sh and undo.sh, which set `home` and `saved`.
# All that differs between container runtimes, once they are installed.

private_programs=/usr/local/lib/kubewright/bin

# Sets `engine` to the runtime that the receipt names, as engine.rs spells it.
find_engine() {
  [ -z "${engine-}" ] || return 0
  engine=$(grep -s '^containers' /var/lib/kubewright/receipt | cut -s -f2,5 | grep '\.$' | tail -n 1 | cut -f1)
}

# engine_is PATTERN
engine_is() {
  find_engine
  # shellcheck disable=SC2254 # It is a pattern.
  case $engine in $1) return 0 ;; *) return 1 ;; esac
}

runtime_runs() {
  find_engine
  case $engine in
  *-crio) systemctl -q is-active crio ;;
  *-docker) systemctl -q is-active docker ;;
  *-containerd) systemctl -q is-active kubewright-containerd ;;
  *) if is_k3s; then k3s_containerd_runs; else systemctl -q is-active containerd; fi ;;
  esac
}

containerd_cli() {
  if engine_is '*-containerd'; then
    set -- $private_programs/ctr --address /run/kubewright-containerd/containerd.sock "$@"
  elif is_k3s; then
    set -- k3s ctr "$@"
  else
    set -- ctr "$@"
  fi
  # With its usual small heap, ctr spends much of its time collecting the buffers that it streams through.
  GOGC=800 timeout "${patience:-1800}" "$@"
}

crio_cli() { timeout "${patience:-600}" $private_programs/crictl --runtime-endpoint unix:///var/run/crio/crio.sock "$@"; }

# Whatever context root has chosen, this is the Docker that cri-dockerd uses.
docker_cli() { timeout "${patience:-1800}" docker --host unix:///var/run/docker.sock "$@"; }

# Prints the images' names, or fails if the runtime can't be asked.
list_images() (
  patience=20
  runtime_runs || return 1
  case $engine in
  *-crio)
    images=$(crio_cli images) || return 1
    printf '%s\n' "$images" | while read -r name tag _; do echo "$name:$tag"; done
    ;;
  *-docker) docker_cli images --format '{{.Repository}}:{{.Tag}}' ;;
  *) containerd_cli -n k8s.io images ls -q ;;
  esac
)

# put_images NAME..., with an OCI archive of them as input
put_images() {
  find_engine
  case $engine in
  *-crio) put_crio_images "$@" ;;
  *-docker) quietly docker_cli load ;;
  *-containerd) put_containerd_images /var/lib/kubewright-containerd ;;
  *) if is_k3s; then put_k3s_images; else put_containerd_images /var/lib/containerd; fi ;;
  esac
}

# put_containerd_images DATA_FOLDER
put_containerd_images() {
  quietly containerd_cli -n k8s.io images import -
  # The runtime does not flush what it unpacks. Begin that now, beside whatever comes next.
  sync -f "$1" </dev/null >/dev/null 2>&1 8>&- &
}

put_crio_images() (
  archive=$(mktemp "$home/images.XXXXXX")
  trap 'rm -f "$archive"' EXIT
  dd of="$archive" bs=1M status=none
  store=
  [ "$engine" != in-crio ] || store='[overlay@/var/lib/crio/storage+/run/crio/storage]'
  for name; do quietly skopeo --insecure-policy copy "oci-archive:$archive:$name" "containers-storage:$store$name"; done
)

# has_own_image NAME: whether a runtime that the host brought has it.
has_own_image() {
  find_engine
  case $engine in
  of-pods-in-crio) crio_cli inspecti "$1" ;;
  of-pods-in-docker) docker_cli image inspect "$1" ;;
  *) return 1 ;;
  esac >/dev/null 2>&1
}

# Takes an image out of a runtime that outlasts the cluster, unless it was there before or a container needs it.
undo_image() {
  find_engine
  [ ! -e "$saved" ] || return 0
  case $engine in
  of-pods-in-crio) crio_cli rmi "$1" ;;
  of-pods-in-docker) docker_cli rmi "$1" ;;
  esac >/dev/null 2>&1 || :
}

# running NAME: prints the ID of each running container of that name in kube-system.
running() {
  find_engine
  set -- io.kubernetes.pod.namespace kube-system io.kubernetes.container.name "$1"
  case $engine in
  *-crio) crio_cli ps --quiet --label "$1=$2" --label "$3=$4" ;;
  *-docker) docker_cli ps --quiet --filter "label=$1=$2" --filter "label=$3=$4" ;;
  *)
    for container in $(containerd_cli -n k8s.io containers ls -q "labels.\"$1\"==$2,labels.\"$3\"==$4"); do
      if containerd_cli -n k8s.io tasks ls | grep -q "^$container .*RUNNING"; then echo "$container"; fi
    done
    ;;
  esac
}

# Ends a static pod's process. The kubelet starts it again, from the manifest as it is now.
stop_pod() {
  runtime_runs || return 0
  for doomed in $(running "$1" 2>/dev/null); do
    case $engine in
    *-crio) crio_cli stop --timeout 10 "$doomed" >/dev/null 2>&1 || : ;;
    *-docker) docker_cli stop -t 10 "$doomed" >/dev/null 2>&1 || : ;;
    *) containerd_cli -n k8s.io tasks kill "$doomed" 2>/dev/null || continue ;;
    esac
    polls=0
    while running "$1" | grep -qx "$doomed"; do
      polls=$((polls + 1))
      [ $polls -lt 200 ] || { echo "the process of $1 does not end, even when killed" >&2 && return 1; }
      # An API server waits for every watch to end, unless it is told twice.
      [ $polls != 3 ] || containerd_cli -n k8s.io tasks kill "$doomed" 2>/dev/null || :
      [ $polls -lt 50 ] || containerd_cli -n k8s.io tasks kill -s KILL "$doomed" 2>/dev/null || :
      sleep 0.2
    done
  done
}

# Before CRI-O or cri-dockerd stops for good, and after the kubelet has: the pods go, and no other container does.
# shellcheck disable=SC2046 # The IDs are words.
remove_pods() {
  runtime_runs || return 0
  case $engine in
  *-crio)
    systemctl -q kill --signal=KILL kubepods.slice 2>/dev/null || :
    crio_cli --timeout 30s rmp --all --force >/dev/null 2>&1 || :
    ;;
  *-docker)
    set -- $(docker_cli ps --all --quiet --filter label=io.kubernetes.docker.type)
    [ $# = 0 ] || quietly docker_cli rm --force --volumes "$@"
    ;;
  esac
}

# undo_unit_of_host NAME: as `undo_unit`, but a CRI-O that the host brought goes on running.
undo_unit_of_host() {
  case $1 in crio | kubewright-cri-dockerd) remove_pods ;; esac
  if [ "$1" = crio ] && engine_is of-pods-in-crio; then return; fi
  [ "$1" != docker ] || systemctl -q stop docker.socket 2>/dev/null || :
  undo_unit "$1"
}

undo_containers() {
  systemctl -q kill --signal=KILL kubepods.slice 2>/dev/null || :
  systemctl -q stop kubepods.slice 2>/dev/null || :
  find_engine
  case $engine in
  *-crio | *-docker) return 0 ;;
  *-containerd) ours=/run/kubewright-containerd/containerd.sock ;;
  *) ours=k8s.io ;;
  esac
  for process in /proc/[0-9]*; do
    read -r name 2>/dev/null <"$process/comm" || continue
    [ "$name" = containerd-shim ] || continue
    if grep -qsxzF "$ours" "$process/cmdline"; then kill -9 "${process#/proc/}" 2>/dev/null || :; fi
  done
  for namespace in /run/netns/cni-*; do
    [ -e "$namespace" ] || continue
    # One that still has a process is another runtime's.
    [ "$ours" = k8s.io ] || [ -z "$(ip netns pids "${namespace##*/}")" ] || continue
    ip netns delete "${namespace##*/}"
  done
}

# Once Kubewright's files are gone, a CRI-O that the host brought gets its own settings back.
release_runtime() { ! engine_is of-pods-in-crio || systemctl try-restart crio; }
