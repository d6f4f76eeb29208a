# shellcheck shell=bash
# Confirms the gateway's reboot.

confirm_reboot
[ ! -e "$STATE/bin/failover" ] || retry 60 "$STATE/bin/failover" wait
[ -z "$REBOOT" ] || put "$STATE/rebooted" "$REBOOT"
