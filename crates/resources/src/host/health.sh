# shellcheck shell=sh
# Tells whether the processes that Kubewright runs on a host keep dying, and what they said.

# starts UNIT...: prints a line for each unit and each static pod, with how often it has been restarted.
starts() {
  for unit; do echo "unit $unit $(systemctl show --value --property=NRestarts -- "$unit")"; done
  for manifest in /etc/kubernetes/manifests/*.yaml /var/lib/rancher/k3s/agent/pod-manifests/*.yaml; do
    pod=${manifest##*/}
    latest_log "${pod%.yaml}"
    log=${log##*/}
    [ -z "$log" ] || echo "pod ${pod%.yaml} ${log%.log}"
  done
}

# Sets `log` to the newest log of a static pod. The kubelet numbers them by restart.
latest_log() {
  log=
  for candidate in /var/log/pods/kube-system_"$1"-*/"$1"/*.log; do
    # shellcheck disable=SC3013 # Every sh that systemd hosts have knows -nt.
    if [ -f "$candidate" ] && { [ -z "$log" ] || [ "$candidate" -nt "$log" ]; }; then log=$candidate; fi
  done
}

# last_words unit|pod NAME
last_words() {
  echo "last log lines of $2:"
  if [ "$1" = unit ]; then
    # k3s says much as it ends and as it starts again, so the reason is further back.
    case $2 in k3s*)
      journalctl -q --no-pager -o cat -n 3000 -b "_SYSTEMD_UNIT=$2.service" |
        grep -E 'level=fatal|Shutdown request received: |password rejected' | tail -n 2 || :
      ;;
    esac
    # The process's own lines, without systemd's notes of each restart; failing those, systemd's.
    journalctl -q --no-pager -o cat -n 8 -b "_SYSTEMD_UNIT=${2%.service}.service" | grep . ||
      journalctl -q --no-pager -o cat -n 8 -u "$2"
  else
    latest_log "$2"
    [ -z "$log" ] || tail -n 8 "$log" | cut -d' ' -f4-
  fi | cut -c1-500 | sed 's/^/  /'
}
