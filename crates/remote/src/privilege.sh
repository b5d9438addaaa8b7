# shellcheck shell=sh

# answer TEXT: says TEXT, then holds the session open until its input ends.
answer() {
  echo "answer $1"
  read -r _ || :
}

# elevate plain|terminal COMMAND: becomes COMMAND, a line of shell. With `terminal` it gets one, as sudo's `requiretty`
# asks, and still has this shell's input and output.
elevate() {
  [ "$1" = terminal ] || eval "exec $2"
  export SHELL=/bin/sh
  exec script -qec "exec $2 <&3 >&4 2>&5 3<&- 4>&- 5>&-" /dev/null 3<&0 4>&1 5>&2 </dev/null >/dev/null
}

# Says how this user becomes root. $1: the sudo password, or nothing.
find_privilege() {
  if [ "$(id -u)" = 0 ]; then
    answer root
    return
  fi
  for way in plain terminal; do
    if found=$(elevate $way 'sudo -k -n sh -c :' 2>&1 </dev/null); then
      answer "sudo $way"
      return
    fi
    case $found in *"must have a tty"*) ;; *) break ;; esac
  done
  if [ -n "$1" ] && found=$(printf '%s\n' "$1" | elevate "$way" "sudo -k -S -p '' sh -c :" 2>&1); then
    answer "password $way"
  else
    answer "$(printf %s "$found" | tr '\n' ' ')"
  fi
}
