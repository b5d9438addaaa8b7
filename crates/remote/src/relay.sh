# shellcheck shell=sh

# relay ADDRESS PORT: joins standard input and output to a TCP connection, for an sshd that forwards none.
relay() {
  # shellcheck disable=SC2016 # bash expands these.
  exec bash --norc -c '
    echo "relay started"
    exec 3<>"/dev/tcp/$1/$2" 4<&0 || exit
    echo "relay open"
    cat <&3 &
    cat <&4 >&3 &
    wait -n
    kill $(jobs -p)' relay "$@"
}
