#!/bin/sh
# base.sh FOLDER: installs the Debian that every lab host starts from.
set -eu
umask 022
root=$1

# The hosts reach no mirror, so they carry a few packages that are not installed. The hook's "$1" is the new root.
# shellcheck disable=SC2016
spares='rm -f "$1"/var/cache/apt/archives/*.deb
  APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get -q -y --download-only install firewalld fish ipset tzdata ufw
  mkdir "$1/opt/packages" && mv "$1"/var/cache/apt/archives/*.deb "$1/opt/packages"'

# libseccomp2 is for the runc that a host is given later.
mmdebstrap --quiet --variant=minbase --format=directory \
  --include=systemd,systemd-sysv,dbus,openssh-server,sudo,tcsh,netbase \
  --include=iproute2,iptables,nftables,procps,util-linux,mount,libseccomp2,curl \
  --customize-hook="$spares" \
  --dpkgopt='path-exclude=/usr/share/doc/*' \
  --dpkgopt='path-exclude=/usr/share/locale/*' \
  --dpkgopt='path-exclude=/usr/share/man/*' \
  trixie "$root"
cd "$root"

for package in opt/packages/*.deb; do
  dpkg-deb --field "$package"
  printf 'Filename: %s\nSize: %s\n' "${package##*/}" "$(stat -c %s "$package")"
  printf 'SHA256: %s\n\n' "$(sha256sum <"$package" | cut -d' ' -f1)"
done >opt/packages/Packages
rm -f etc/apt/sources.list.d/*
echo 'deb [trusted=yes] file:/opt/packages ./' >etc/apt/sources.list

# Each host gets an identity of its own when it is installed.
rm -f etc/ssh/ssh_host_* etc/machine-id var/lib/dbus/machine-id

# These manage hardware or the kernel, which belong to the machine, or wake up for no purpose here.
for unit in systemd-udevd.service systemd-modules-load.service systemd-binfmt.service \
  getty.target console-getty.service sshd-keygen.service \
  sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount \
  dev-hugepages.mount sys-fs-fuse-connections.mount \
  apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer fstrim.timer; do
  ln -sf /dev/null "etc/systemd/system/$unit"
done

# Until user sessions are allowed, sshd would answer but let in only root.
mkdir etc/systemd/system/ssh.service.d
printf '[Unit]\nAfter=systemd-user-sessions.service\n' >etc/systemd/system/ssh.service.d/lab.conf

echo LANG=C.UTF-8 >etc/locale.conf
chroot . /usr/sbin/useradd --create-home --shell /bin/bash ops
chroot . /usr/sbin/useradd --create-home --shell /usr/bin/tcsh guarded
echo 'ops ALL=(ALL:ALL) NOPASSWD: ALL' >etc/sudoers.d/ops
echo 'guarded ALL=(ALL:ALL) ALL' >etc/sudoers.d/guarded
chmod 440 etc/sudoers.d/ops etc/sudoers.d/guarded
