# shellcheck shell=sh
# Prints what a host has, but for what logging in changes.
set -eu
files() {
  find / /var -xdev \( -path /var/log/journal -o -path /var/lib/sudo -o -path /var/lib/wtmpdb -o -path /var/lib/lastlog \
    -o -path /var/log/lastlog -o -path '/var/log/wtmp*' -o -path /var/log/btmp -o -path /var/lib/systemd \) -prune -o "$@"
}
files \( -type d -printf '%p %m %u\n' -o -printf '%p %m %u %s %l\n' \)
find /etc -type f -exec sha256sum {} +
ip -brief address show
ip -4 route show table all
ip -6 route show table all
ip netns list
nft list ruleset
cut -d' ' -f2 /proc/self/mounts | grep -v '^/run/\(user\|credentials\)/'
grep . /proc/sys/net/ipv4/ip_forward /proc/sys/net/ipv6/conf/all/forwarding /proc/sys/net/ipv4/conf/all/route_localnet \
  /proc/sys/vm/overcommit_memory /proc/sys/kernel/panic
pgrep -l 'kube|containerd|etcd|haproxy|keepalived|coredns|pause|^ip$' || :
systemctl list-units --state=failed --no-legend
