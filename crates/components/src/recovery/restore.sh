# shellcheck shell=sh disable=SC2154 # Follows put.sh and the distribution's file.
# Empties a control-plane host, and gives one the data to start from. Each step can be repeated.

# note_restore RECORD
note_restore() {
  put_file "$home/restore.json" 644 "$1"
  sync "$home"
}

# set_aside ID KEY_FILE...: stops the control plane, and moves its data to where nothing starts from it.
set_aside() {
  aside=$data/before-restore-$1
  shift
  stop_control_plane
  # etcd holds a lock on its database for as long as it runs.
  [ ! -e "$data/$database" ] || flock -w 90 "$data/$database" true || { echo "etcd does not stop" >&2 && return 1; }
  # What a first try has set aside is what was there before.
  for held in $holdings; do [ ! -e "$aside/$held" ] || [ ! -e "$data/$held" ] || aside=$aside-again-$$; done
  for held in $holdings; do
    [ -e "$data/$held" ] || continue
    mkdir -p "$aside"
    chmod 700 "$aside"
    for file; do [ ! -f "$file" ] || cp --parents "$file" "$aside"; done
    mv "$data/$held" "$aside/"
    sync -f "$data"
  done
  rm -f "$home/etcd-started"
  sync "$home"
}

# send FILE
send() {
  echo "size $(stat -L -c %s "$1")"
  cat "$1"
}

# send_set_aside ID
send_set_aside() { send "$data/before-restore-$1/$database"; }

# put_data NAME SIZE [NAME SIZE]..., with those files as input
put_data() {
  umask 077
  new=$data/.restoring
  rm -rf "$new"
  while [ $# != 0 ]; do
    mkdir -p "$(dirname "$new/$1")"
    dd of="$new/$1" bs=1M count="$2" iflag=fullblock,count_bytes status=none
    [ "$(stat -c %s "$new/$1")" = "$2" ] || { echo "the data did not arrive whole" >&2 && return 1; }
    shift 2
  done
  sync -f "$new"
  place_data "$new"
  sync -f "$data"
}
