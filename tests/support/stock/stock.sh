#!/bin/sh
# stock.sh FOLDER JOB: the baseline, stock kubeadm commands as an expert would script them. Hosts are prepared in
# parallel over shared connections, each gets only what it runs, and workers join in parallel, beside the control plane.
set -eu
cd "$1"
# shellcheck source=/dev/null
. ./stock.env
: "${control_plane:?}" "${workers?}" "${version:?}"
first=${control_plane%% *}
others=${control_plane#"$first"}

on() {
  ssh -oStrictHostKeyChecking=accept-new -caes256-gcm@openssh.com -oControlMaster=auto -oControlPersist=60 \
    -S ./%h.socket -l root "$@"
}

# each FUNCTION HOST...: in parallel. Fails if any does.
each() {
  work=$1 started=
  shift
  for host; do
    "$work" "$host" &
    started="$started $!"
  done
  for process in $started; do wait "$process"; done
}

role() { case " $control_plane " in *" $1 "*) echo control-plane ;; *) echo worker ;; esac }

send() { tar -C "$(role "$1")" -c . -C .. stock.env --transform 's|^stock|etc/&|' | on "$1" tar -C / -x; }

prepare() {
  send "$1"
  on "$1" stock prepare "$1" <"$(role "$1").tar"
}

join_worker() { on "$1" stock join; }

add_route() { on "$1" stock route "$added"; }

# shellcheck disable=SC2086 # The lists are split into hosts.
add_worker() {
  added=$1
  each add_route $control_plane $workers &
  routes=$!
  prepare "$added"
  join_worker "$added"
  wait $routes
}

# shellcheck disable=SC2086 # The lists are split into hosts.
build() {
  each prepare $control_plane $workers
  on "$first" stock init
  each join_worker $workers &
  joins=$!
  on "$first" stock dns
  for host in $others; do on "$host" stock join_control_plane; done
  wait $joins
}

fetch() {
  send "$1"
  on "$1" stock import <"$(role "$1").tar"
}

restart_kubelet() {
  on "$first" stock drain "$1"
  on "$1" systemctl restart kubelet
  on "$first" stock uncordon "$1"
}

# shellcheck disable=SC2086 # As above.
upgrade() {
  each fetch $control_plane $workers
  on "$first" stock upgrade apply "v$version" --yes
  restart_kubelet "$first"
  for host in $others $workers; do
    on "$host" stock upgrade node
    restart_kubelet "$host"
  done
  on "$first" stock await_proxies
}

shift
"$@"
