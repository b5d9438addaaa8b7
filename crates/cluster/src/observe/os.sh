# shellcheck shell=sh disable=SC2154 # facts.sh sets `newline`.
# Reports on a host's operating system. Changes nothing. Follows facts.sh.

# boot_file ROOT: the file from which a Raspberry Pi's firmware takes the kernel's command line. Newer systems leave a
# dead one in the old place.
boot_file() {
  for file in /boot/firmware/current/cmdline.txt /boot/firmware/cmdline.txt /boot/cmdline.txt; do
    if grep -qs 'root=' "$1$file"; then
      echo $file
      return
    fi
  done
}

has_swap() {
  [ -e /etc/systemd/system/swap.d/kubewright-swap.conf ] || holds /proc/swaps '^/' || holds /etc/fstab '^[^#]*\sswap\s'
}

can_load() { [ -d "/sys/module/$1" ] || { command -v modprobe && modprobe --dry-run "$1"; }; }

is_noexec() {
  mounts=$(findmnt -n -o OPTIONS -T "$1")
  case ,${mounts##*"$newline"}, in *,noexec,*) ;; *) return 1 ;; esac
}

lacks_parser() { holds /sys/module/apparmor/parameters/enabled Y && ! command -v apparmor_parser; }

# Asking starts a service, so only a host that is not in a cluster yet is asked.
is_adrift() { [ ! -e /var/lib/kubewright/member.json ] && [ "$(timedatectl show -p NTPSynchronized --value)" = no ]; }

operating_system() {
  copy os-release /etc/os-release
  copy resolv.conf /etc/resolv.conf
  section container
  container=$(systemd-detect-virt --container 2>/dev/null) || container=
  echo "$container"
  section boot-file
  if grep -qs 'Raspberry Pi' /proc/device-tree/model /proc/cpuinfo && ! grep -qw cgroup_enable=memory /proc/cmdline; then
    boot_file ''
  fi
  section absent-modules
  [ -d /proc/sys/net/bridge ] || can_load br_netfilter >/dev/null 2>&1 || echo br_netfilter
  can_load vxlan >/dev/null 2>&1 || echo vxlan
  section swap-services
  for name in armbian-zram-config dphys-swapfile zram-config zram-swap zramswap; do
    for folder in /etc /lib /usr/lib; do [ ! -e $folder/systemd/system/$name.service ] || { echo $name && break; }; done
  done
  section word-size
  getconf LONG_BIT 2>/dev/null || :

  section features
  flag swap has_swap
  flag selinux test -e /sys/fs/selinux/enforce
  flag no-apparmor-parser lacks_parser
  flag no-time-zones test ! -f /usr/share/zoneinfo/Europe/London
  flag ufw eval 'command -v ufw && holds /etc/ufw/ufw.conf ^ENABLED=yes'
  # Enabled but stopped, it would come back at the next boot.
  flag firewalld eval 'command -v firewall-cmd && { systemctl is-active firewalld || systemctl is-enabled firewalld; }'
  flag network-manager eval 'command -v NetworkManager && systemctl is-active NetworkManager'
  flag noexec-var is_noexec /var/lib
  flag read-only-sysctls test ! -w /proc/sys/vm/overcommit_memory
  flag own-thresholds holds /etc/default/kubelet '^[^#]*--eviction-hard'
  [ -n "$container" ] || flag adrift is_adrift
}
