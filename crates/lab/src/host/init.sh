#!/bin/sh
# init.sh INTERFACE COMMANDS: a host's first process. It shields the machine's kernel, sets up the
# network with the `ip` COMMANDS, and becomes systemd.
set -eu

mount --make-rshared /

# Only net/ belongs to this host. kubelet insists on writing six other settings, so they are stand-ins.
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
mkdir /run/sysctl
for key in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
  kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
  cat "/proc/sys/$key" >"/run/sysctl/${key##*/}"
  mount --bind "/run/sysctl/${key##*/}" "/proc/sys/$key"
done
cat /proc/sys/kernel/random/uuid >/run/sysctl/boot_id
mount --bind /run/sysctl/boot_id /proc/sys/kernel/random/boot_id
ln -sf /dev/null /dev/kmsg

# A new network namespace inherits forwarding from the machine; a new host has it off.
echo 0 >/proc/sys/net/ipv4/ip_forward
echo 0 >"/proc/sys/net/ipv6/conf/$1/accept_dad"
echo "$2" | ip -batch -

if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
  exec /sbin/init
fi
# On cgroup v1, systemd moves some pods' first processes out of their `devices` cgroups. A containerd that restarts then
# takes those pods for dead. runc still confines them.
mkdir -p /run/systemd/system/-.slice.d
printf '[Slice]\nDisableControllers=devices\n' >/run/systemd/system/-.slice.d/lab.conf
exec /sbin/init systemd.unified_cgroup_hierarchy=0 SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1
