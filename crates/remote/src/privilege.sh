# shellcheck shell=sh

# Says how this user becomes root, then holds the session open until its input ends.
# $1: the sudo password, or nothing.
find_privilege() {
  if [ "$(id -u)" = 0 ]; then
    echo "privilege root"
  elif found=$(sudo -k -n sh -c : 2>&1 </dev/null); then
    echo "privilege sudo"
  elif [ -n "$1" ] && found=$(printf '%s\n' "$1" | sudo -k -S -p '' sh -c : 2>&1); then
    echo "privilege password"
  else
    echo "privilege $(printf %s "$found" | tr '\n' ' ')"
  fi
  read -r _ || :
}
