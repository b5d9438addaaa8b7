#!/bin/sh
# install.sh NAME ADDRESS GATEWAY USER PORT KEY PASSWORD: makes the disk on rootfs/ that of one host.
# KEY and PASSWORD are files: the public key of every account, and the password of `guarded`.
set -eu
name=$1 address=$2 gateway=$3 user=$4 port=$5 key=$6 password=$7

# Container runtimes cannot put overlays on an overlay, so /var is a real folder.
cp -a base/var var

cd rootfs
echo "$name" >etc/hostname
printf '127.0.0.1 localhost\n::1 localhost\n%s %s\n' "$address" "$name" >etc/hosts
rm -f etc/resolv.conf
echo "nameserver $gateway" >etc/resolv.conf
tr -d - </proc/sys/kernel/random/uuid >etc/machine-id
ssh-keygen -q -t ed25519 -N '' -C "$name" -f etc/ssh/ssh_host_ed25519_key
printf 'HostKey /etc/ssh/ssh_host_ed25519_key\nPort %s\n' "$port" >etc/ssh/sshd_config.d/lab.conf
# A machine with a kernel of its own has this, and kube-proxy mounts it.
mkdir -p usr/lib/modules

# Hosts see the machine's whole disk, of which the kubelet by default wants 15 % free, however large it is.
echo 'KUBELET_EXTRA_ARGS=--eviction-hard=memory.available<100Mi,nodefs.available<1Gi --image-gc-high-threshold=100' \
  >etc/default/kubelet

# A reboot ends with a word to the lab, which cycles the power. Pods that linger do not hold it up for long.
cat >etc/systemd/system/systemd-reboot.service <<'UNIT'
[Unit]
DefaultDependencies=no
Requires=shutdown.target umount.target final.target
After=shutdown.target umount.target final.target

[Service]
Type=oneshot
ExecStart=/bin/sh -c 'echo >/dev/power; exec sleep infinity'
UNIT
mkdir etc/systemd/system/scope.d
printf '[Scope]\nTimeoutStopSec=3\n' >etc/systemd/system/scope.d/lab.conf

inside() { env -i PATH=/usr/sbin:/usr/bin "$(command -v chroot)" . "$@"; }

case $user in
root | ops | guarded) ;;
*)
  inside useradd --create-home --no-user-group --shell /bin/bash "$user"
  echo "$user ALL=(ALL:ALL) NOPASSWD: ALL" >etc/sudoers.d/lab
  chmod 440 etc/sudoers.d/lab
  ;;
esac
echo "guarded:$(cat "$password")" | inside chpasswd --crypt-method SHA512

for account in root ops guarded "$user"; do
  home=home/$account
  [ "$account" != root ] || home=root
  mkdir -p "$home/.ssh"
  cp "$key" "$home/.ssh/authorized_keys"
  chmod -R go= "$home/.ssh"
  chown -R --reference="$home" "$home/.ssh"
done
