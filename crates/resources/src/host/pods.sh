# shellcheck shell=sh
# Restarts static pods. Follows runtime.sh.
#
# A kubelet that is shown a new manifest while the old pod is still ending tries again only 10 to 15 s later. So the old
# manifest goes first, and the new one is written once the kubelet has let go. Meanwhile it waits in the folder
# `.retired`, from which the kubelet's unit brings it back after a power cut.

retired=

name_pod() {
  pod=${1##*/}
  pod=${pod%.yaml}
  hidden=${1%/*}/.retired/$pod.yaml
}

# holds_any MANIFEST...: whether the kubelet still has the folder or the cgroup of one of these pods.
holds_any() {
  for manifest; do
    name_pod "$manifest"
    for logs in /var/log/pods/kube-system_"$pod"-*/"$pod"; do
      uid=${logs%/*}
      uid=${uid##*_}
      # Only a static pod's has no dashes.
      case $uid in *-*) continue ;; esac
      for held in /var/lib/kubelet/pods/"$uid" /sys/fs/cgroup/kubepods*/*/*"$uid"* /sys/fs/cgroup/pids/kubepods*/*/*"$uid"*; do
        [ ! -d "$held" ] || return 0
      done
    done
  done
  return 1
}

# retire_pods MANIFEST...: ends the pods. However the script ends, each manifest that is missing then comes back.
retire_pods() {
  [ $# != 0 ] && systemctl -q is-active kubelet k3s k3s-agent || return 0
  retiring=$*
  trap resume_pods EXIT
  trap 'exit 1' HUP PIPE TERM
  for manifest; do
    shift
    name_pod "$manifest"
    [ -f "$manifest" ] || continue
    mkdir -p "${hidden%/*}"
    mv -f "$manifest" "$hidden"
    set -- "$@" "$manifest"
  done
  # The kubelet tells them to end, and requests under way get time for that.
  [ $# = 0 ] || sleep 0.5
  for manifest in $retiring; do name_pod "$manifest" && stop_pod "$pod"; done
  looks=0
  while holds_any "$@"; do
    looks=$((looks + 1))
    # A kubelet that has not reached the API since its start lets go of nothing.
    [ $looks -lt 60 ] || return 0
    sleep 0.1
  done
  # Those go a moment before the pod is forgotten.
  [ $# = 0 ] || sleep 0.4
  retired=$retiring
}

resume_pods() {
  for manifest in $retiring; do
    name_pod "$manifest"
    if [ -e "$manifest" ]; then rm -f "$hidden"; elif [ -e "$hidden" ]; then mv "$hidden" "$manifest"; fi
  done
  rmdir "${hidden%/*}" 2>/dev/null || :
  sync "${manifest%/*}"
}

# restart_pod NAME: has nothing left to do for one that has retired.
restart_pod() { case $retired in *"/$1.yaml"*) ;; *) stop_pod "$1" ;; esac }
