# shellcheck shell=sh
# Makes a lab host hardened and quirky.
set -eu

add() { apt-get -q update && DEBIAN_FRONTEND=noninteractive apt-get -qy --no-install-recommends install "$@"; }

# harden SESSIONS
harden() {
  printf 'DisableForwarding yes\nMaxSessions %s\nBanner /etc/issue.net\n' "$1" >/etc/ssh/sshd_config.d/hardened.conf
  sed -i /^Subsystem/d /etc/ssh/sshd_config
  systemctl reload ssh
  echo 'Defaults requiretty, umask=077, umask_override' >/etc/sudoers.d/hardened
  echo 'https_proxy=http://stray-proxy.invalid:3128' >>/etc/environment
  echo 'tmpfs /tmp tmpfs noexec,mode=1777 0 0' >>/etc/fstab
  mount -t tmpfs -o noexec tmpfs /tmp
}

noisy_bash() {
  cat >/home/ops/.bashrc <<'TEXT'
printf 'Welcome\n@@ flags\nanswer me'
echo 'stty: not a terminal' >&2
trap 'echo Goodbye' EXIT
umask 077
export PATH=/nowhere LC_ALL=tr_TR.UTF-8
cd /tmp
TEXT
}

noisy_fish() {
  add fish
  echo 'echo -n Welcome to fish' >>/etc/fish/config.fish
  usermod --shell /usr/bin/fish guarded
}

# The owner has a rule that the cluster needs too.
use_ufw() {
  add ufw
  ufw logging off
  ufw allow 22/tcp
  ufw allow 6443/tcp
  ufw --force enable
}

use_firewalld() {
  add firewalld
  sed -i 's/^IPv6_rpfilter=.*/IPv6_rpfilter=no/' /etc/firewalld/firewalld.conf
  systemctl restart firewalld
  firewall-cmd --state
  mount -o remount,bind,noexec /var
}

hold_dpkg() {
  systemd-run --quiet python3 -c '
import fcntl, os, time
lock = open("/var/lib/dpkg/lock-frontend", "w")
fcntl.lockf(lock, fcntl.LOCK_EX)
while not os.path.exists("/etc/kubewright/proxy.env"): time.sleep(0.1)
time.sleep(3)'
}

# program NAME LINE
program() { printf '#!/bin/sh\n%s\n' "$2" >"/usr/local/bin/$1" && chmod 755 "/usr/local/bin/$1"; }

pose_as_guest() { program systemd-detect-virt 'echo lxc'; }

# pose_as_hypervisor MAC
pose_as_hypervisor() {
  mkdir -p /etc/pve/lxc /var/lib/lxc/200
  printf 'arch: amd64\nnet0: name=eth0,hwaddr=%s\n\n[snapshot]\narch: amd64\n' "$1" >/etc/pve/lxc/200.conf
  program modprobe :
  # shellcheck disable=SC2016 # The program expands these.
  program pct 'sed "s/:/ =/" /etc/pve/lxc/$2.conf >/var/lib/lxc/$2/config && touch /var/tmp/$1-$2'
}
