# shellcheck shell=sh disable=SC2034,SC2154 # The files that this one is joined with share its variables.
# What backups, restores and renewals do in k3s's own way.

data=/var/lib/rancher/k3s/server/db
database=etcd/member/snap/db
holdings="state.db state.db-wal state.db-shm etcd"

# save_snapshot FOLDER
save_snapshot() {
  if [ ! -f $data/$database ]; then
    copy_sqlite "$1"
    return
  fi
  # A member that is cut off would give old data without a word.
  hushed k3s kubectl --kubeconfig /etc/rancher/k3s/k3s.yaml --cache-dir /dev/null --request-timeout 20s \
    get --raw /readyz/etcd
  mkdir -p "$1/k3s/snapshots"
  hushed k3s etcd-snapshot save --dir "$1/k3s/snapshots" --etcd-s3=false --etcd-snapshot-compress=false
  mv "$1"/k3s/snapshots/* "$1/snapshot.db"
  check_snapshot "$1/snapshot.db"
}

# Until its log starts anew, with another header, that log has every page that SQLite rewrites in the database.
copy_sqlite() {
  for _ in 1 2 3 4 5 6 7 8; do
    header=$(log_header)
    cp $data/state.db "$1/snapshot.sqlite"
    if [ -e $data/state.db-wal ]; then cat $data/state.db-wal; fi >"$1/snapshot.sqlite-wal"
    [ "$(log_header)" != "$header" ] || return 0
  done
  echo "SQLite's database changes too fast to be copied" >&2
  return 1
}

log_header() { od -An -tx1 -N32 $data/state.db-wal 2>/dev/null || :; }

# Started without its data, as by a reboot, k3s would found an empty cluster.
stop_control_plane() { [ ! -e /etc/systemd/system/k3s.service ] || systemctl -q disable --now k3s; }

# place_data FOLDER
place_data() {
  if [ -d "$1/member" ]; then
    # As after its own restore, k3s then accepts that this host's node password may be new.
    : >$data/reset-flag
    # With this folder empty, k3s would not look in the data for the key of the Secrets, and would make another.
    mkdir -p ${data%/db}/cred
    : >${data%/db}/cred/.restored
    mv -T "$1" $data/etcd
  else
    mv "$1/state.db-wal" "$1/state.db" $data/
    rmdir "$1"
  fi
}

# restart_watchers ROLE: the kubelet starts each container again.
restart_watchers() {
  containers=$(k3s crictl ps -q)
  for container in $containers; do k3s crictl stop --timeout 30 "$container" >/dev/null & done
  wait
  [ "$1" != worker ] || systemctl restart --no-block k3s-agent
}

# k3s makes its certificates as it starts.
renew_files() { :; }

# restart_renewed ROLE
restart_renewed() {
  if [ "$1" = worker ]; then unit=k3s-agent; else unit=k3s; fi
  # A server that a restore has emptied must stay stopped until it joins.
  systemctl -q is-enabled $unit || return 0
  systemctl stop $unit
  trap 'systemctl start --no-block $unit' EXIT
  [ "$1" = worker ] || quietly k3s certificate rotate
  trap - EXIT
  systemctl start --no-block $unit
}
