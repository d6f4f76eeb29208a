# A command can't outlive a reboot, so this only starts one. The next step's login then waits for the new boot.

needs_reboot() { ! file_equals "$STATE/rebooted" "$REBOOT"; }

start_reboot() { # [poweroff]
  log_phase "starting the ${1:-reboot}"
  touch /run/keelyard-rebooting
  systemd-run -q --on-active=2 --timer-property=AccuracySec=100ms "$(command -v systemctl)" "${1:-reboot}"
  local unit
  for unit in ssh.socket sshd.socket ssh.service sshd.service; do systemctl stop "$unit" || true; done
}

confirm_reboot() {
  [ ! -e /run/keelyard-rebooting ] || fail "It has not rebooted yet. Wait for it, then run pulumi up again."
}

# A machine that has a twin hands its work over first.
step_aside() {
  [ -e "$STATE/bin/step-aside" ] || return 0
  log_phase "handing over to its twin"
  "$STATE/bin/step-aside"
}
