# shellcheck shell=sh

# Names this boot. A container may show its machine's boot ID, so the start time of its first process is added.
this_boot() {
  echo "$(cat /proc/sys/kernel/random/boot_id) $(sed 's/.*) //' /proc/1/stat | cut -d' ' -f20)"
}

# ask_reboot COMMAND: runs it once this session has ended.
ask_reboot() {
  systemctl -q reset-failed kubewright-reboot.service 2>/dev/null || :
  (umask 077 && printf '%s\n' "$1" >/run/kubewright.reboot)
  systemd-run --quiet --unit=kubewright-reboot --on-active=500ms --timer-property=AccuracySec=100ms \
    --timer-property=RemainAfterElapse=no /bin/sh /run/kubewright.reboot
}

# Prints what the command said, if it has failed.
why_no_reboot() {
  systemctl -q is-failed kubewright-reboot.service || return 0
  # A command that the shutdown has ended has not failed.
  [ "$(systemctl is-system-running)" != stopping ] || return 0
  journalctl -q --no-pager -o cat -n 8 -b -u kubewright-reboot.service
}

# A unit that hangs is no reason to give the host up.
await_start_up() { timeout 60 systemctl is-system-running --wait >/dev/null || :; }
