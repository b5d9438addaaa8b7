# shellcheck shell=sh

# hold_lock HOLDER LAPSE: keeps the lock for as long as a line arrives every LAPSE seconds.
hold_lock() {
  umask 077
  exec 9>>/run/kubewright.lock
  if ! flock -w 1 9; then
    echo "lock held by $(cat /run/kubewright.lock)"
    return
  fi
  printf '%s\n' "$1" >/run/kubewright.lock
  echo "lock taken"
  while timeout "$2" sh -c 'read -r _' 9>&-; do echo "lock kept"; done
}
