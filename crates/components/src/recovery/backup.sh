# shellcheck shell=sh disable=SC2154 # The distribution's file sets `data`.
# Takes a backup. The same code runs over SSH and from the timer.

backups=/var/lib/kubewright/backups

# take_backup REASON KEEP KEY_FILE...: prints its path, and keeps the newest KEEP that were taken for REASON.
take_backup() {
  reason=$1 keep=$2
  shift 2
  umask 077
  exec 7>>/run/kubewright.backup
  flock -w 1800 7
  work=$backups/.work
  rm -rf $work
  mkdir -p $work/files
  trap 'rm -rf $work' EXIT
  check_room

  taken=$(date +%s)
  printf '{"format": 1, "taken": %s}\n' "$taken" >$work/backup.json
  cp /var/lib/kubewright/member.json $work/
  for file; do [ ! -f "$file" ] || cp --parents "$file" $work/files; done
  save_snapshot $work
  (
    cd $work || exit
    sums=$(find backup.json member.json snapshot.* files -type f -exec sha256sum {} +)
    printf '%s\n' "$sums" >SHA256SUMS
    tar -cf backup.tar backup.json member.json SHA256SUMS files snapshot.*
  )
  backup=$backups/$(date -u -d "@$taken" +%Y%m%d-%H%M%S)-$reason.tar
  sync $work/backup.tar
  mv $work/backup.tar "$backup"
  sync $backups
  # The new one is never among those that go, whatever the clock has done.
  printf '%s\n' "$backups"/*-"$reason".tar | grep -vxF "$backup" | sort -r | tail -n +"$keep" |
    while read -r old; do rm -f "$old"; done
  echo "$backup"
}

# A full disk would stop the cluster.
check_room() {
  needed=$(($(du -Lck "$data/$database" "$data"/state.db* 2>/dev/null | tail -n 1 | cut -f1) * 2 + 524288))
  free=$(df -k --output=avail $backups | tail -n 1)
  [ "$free" -lt $needed ] || return 0
  echo "a backup needs $((needed / 1024)) MiB free in $backups, which has $((free / 1024))" >&2
  echo "hint: make room there" >&2
  return 1
}

# etcd ends a snapshot with the hash of all that it has sent.
check_snapshot() {
  [ "$(head -c -32 "$1" | sha256sum | cut -c1-64)" != "$(tail -c 32 "$1" | od -An -v -tx1 | tr -d ' \n')" ] || return 0
  echo "etcd's snapshot does not match its own hash" >&2
  return 1
}

# Shows a command's output only if it fails.
hushed() { said=$("$@" 2>&1) || { printf '%s\n' "$said" | tail -n 5 >&2 && return 1; }; }
